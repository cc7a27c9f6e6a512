"""The stacks/ folder: which files are stacks, and what each says once its `extends` is followed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from slipway.errors import UserError

from .problems import KeyPath, LocatedProblem, Place, SpecError, suggest
from .reader import MAX_DEPTH, Blank, Node, read


class Folder:
    """Reads each file once, however many stacks extend it."""

    def __init__(self, project: Path) -> None:
        self.path = (project / "stacks").resolve()
        if not self.path.is_dir():
            raise UserError(f"{project} has no stacks/ folder. Pass -C DIR, or start a project with `slipway init DIR`")
        self._read: dict[Path, tuple[Node, list[LocatedProblem]]] = {}

    def stack_names(self) -> list[str]:
        """A file that another extends is a base, unless Pulumi knows it as a stack or it says `production: true`."""
        files = self._files()
        chains: dict[Path, list[Path]] = {file: [] for file in files}
        broken = False
        for file, chain in chains.items():
            try:
                for link in self._chain(file):
                    chain.append(link)
            except SpecError:
                broken = True
        tops = set(files) - {base for chain in chains.values() for base in chain[1:]}
        # The files of a loop that nothing else extends stay in, so that the loop is reported.
        bases = {base for top in tops for base in chains[top][1:]}
        if broken:
            # The broken file may be the one that extends these.
            bases |= {file for file in files if (keys := self._top_level(file)) and not {"extends", "github"} & {*keys}}
        return sorted({file.stem for file in files if file not in bases or self._claims_to_be_a_stack(file)})

    def config_file(self, name: str) -> Path:
        """Return where Pulumi keeps the stack's config."""
        return self.path / f"Pulumi.{name}.yaml"

    def resolve(self, name: str, problems: list[LocatedProblem]) -> Node:
        files = [file for file in self._files() if file.stem == name]
        if not files:
            hint = suggest(name, (file.stem for file in self._files()))
            raise UserError(f'no stack "{name}": there is no stacks/{name}.yaml.{hint}')
        if len(files) > 1:
            raise self._refusal(files[1], f"this and stacks/{files[0].name} both describe one stack. Keep one")
        layers = []
        for file in self._chain(files[0]):
            root, found = self._root(file)
            problems += found
            # Keys that start with x- only hold anchors.
            own = {key: node for key, node in self._top_level(file).items() if key != "extends" and key[:2] != "x-"}
            layers.append(Node(own, root.place))
        tree = layers.pop()
        while layers:
            tree = _merge(tree, layers.pop(), (), problems)
        return tree

    def _files(self) -> list[Path]:
        files = (file for file in self.path.iterdir() if file.suffix in (".yaml", ".yml"))
        return sorted(file for file in files if not file.name.startswith(("Pulumi.", ".")))

    def _claims_to_be_a_stack(self, file: Path) -> bool:
        production = self._top_level(file).get("production")
        with suppress(ValidationError):
            if production and TypeAdapter(bool).validate_python(production.value):
                return True
        return self.config_file(file.stem).exists()

    def _top_level(self, file: Path) -> dict[str, Node]:
        """Return the file's top-level keys, or nothing if it cannot be read."""
        try:
            root = self._root(file)[0].value
        except SpecError:
            return {}
        return root if isinstance(root, dict) else {}

    def _root(self, file: Path) -> tuple[Node, list[LocatedProblem]]:
        if not _real(file).is_relative_to(self.path):
            raise self._refusal(file, "is a link that leaves stacks/. Put the file itself there")
        if file not in self._read:
            problems: list[LocatedProblem] = []
            self._read[file] = read(file, self._shown(file), problems), problems
        return self._read[file]

    def _shown(self, file: Path) -> str:
        return f"stacks/{file.relative_to(self.path).as_posix()}"

    def _refusal(self, file: Path, message: str) -> SpecError:
        return SpecError([Place(self._shown(file), 1).say(message)])

    def _chain(self, file: Path) -> Iterator[Path]:
        """Yield the file, the one that it extends, and so on."""
        chain = [real if (real := _real(file)).is_relative_to(self.path) else file]
        while True:
            yield chain[-1]
            root = self._root(chain[-1])[0].value
            assert isinstance(root, dict)
            if "extends" not in root or root["extends"].value is None:
                return
            chain.append(self._base(root["extends"], chain))

    def _base(self, extends: Node, chain: list[Path]) -> Path:
        def refuse(message: str) -> SpecError:
            return SpecError([extends.place.say(message, ("extends",))])

        if not isinstance(extends.value, str) or not extends.value.isprintable() or not 0 < len(extends.value) < 200:
            raise refuse("expected the name of one file, such as base.yaml")
        base = _real(chain[-1].parent / extends.value)
        if not base.is_relative_to(self.path):
            raise refuse(f'"{extends.value}" is outside stacks/')
        if not base.is_file():
            raise refuse(f'no file "{extends.value}".{suggest(extends.value, (file.name for file in self._files()))}')
        if base in chain:
            raise refuse("a loop: " + " -> ".join(file.name for file in [*chain, base]))
        if len(chain) >= MAX_DEPTH:
            raise refuse(f"more than the limit of {MAX_DEPTH} files extend each other")
        return base


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for the reader to report."""
    return Path(os.path.realpath(path))


def _merge(base: Node, own: Node, path: KeyPath, problems: list[LocatedProblem]) -> Node:
    """Maps merge, and anything else replaces. A null stays in the tree, and `Node.plain` drops it."""
    if isinstance(own.value, Blank) and base.value:
        message = f"is empty, which could mean keep or remove what {base.place} says. Write null to remove it"
        problems.append(own.place.say(message, path))
        return base
    if not (isinstance(base.value, dict) and isinstance(own.value, dict)):
        return replace(own, overrides=True)
    entries = dict(base.value)
    for key, node in own.value.items():
        entries[key] = _merge(entries[key], node, (*path, key), problems) if key in entries else node
    return Node(entries, own.place)
