"""One entry of a repo's `tests`."""

import fnmatch
import json
import re
from collections.abc import Iterable, Mapping
from functools import cache
from graphlib import TopologicalSorter
from itertools import chain
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field, PlainSerializer, PrivateAttr, WrapValidator, model_validator

from .cron import check_cron
from .fields import (
    Command,
    Count,
    EnvName,
    Line,
    Minutes,
    Named,
    PythonVersion,
    SecretName,
    Several,
    Slug,
    Steps,
    Text,
    matching,
)
from .filter_fields import PathFilter
from .hooks import Step
from .image_names import is_reference
from .matrix import MatrixSection, expand, name_all
from .runs_on import Runner, is_standard

Trigger = Literal["pr", "pr-docker", "daily", "release", "push", "merge-queue", "manual"]

QUALITY = "quality"
"""What `after` calls the repo's linting."""
WORKDIR = "/workspace"
STALL_MINUTES_ON_A_POOL = 20
TOOL_CACHES = ("pip", "uv", "huggingface", "ccache")

_IMAGE_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}"
_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = (
    rf"(?:[A-Za-z0-9.-]+(?::\d+)?/)?{_COMPONENT}(?:/{_COMPONENT})*(?::\w[\w.-]{{0,127}})?(?:@sha256:[0-9a-f]{{64}})?"
)

LegName = Annotated[str, matching(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", "a name of up to 40 letters, digits, ., - and _")]
LegWord = Annotated[str, matching(r"[A-Za-z0-9*][A-Za-z0-9_.*-]{0,39}", "a leg's name, or a pattern such as build-*")]
Image = Annotated[
    str,
    matching(
        rf"(?a){_IMAGE_NAME}|{_REFERENCE}", "an IMAGE_NAME from the image config, or a reference such as python:3.12"
    ),
]
Cache = Annotated[
    str,
    matching(
        rf"(?a){'|'.join(TOOL_CACHES)}|(?!(.*/)?\.\.(/|$))(?=.*\w)(?=\.|.*/)(~/)?[\w.@+/-]+",
        f"one of {', '.join(TOOL_CACHES)}, or a folder such as ./data or ~/.cache/torch",
    ),
]
Artifact = Annotated[
    str,
    matching(r"(?![/ -])(?!(.*/)?\.\.(/|$))[\w .@+=,/*?-]+", "a path or a glob inside the checkout, such as outputs/"),
]
Workdir = Annotated[str, matching(r"(?a)(/(?!\.\.?(/|$))[\w.@+-]+)+", "an absolute path such as /src")]


def _check_docker_option(option: str) -> str:
    flag = option.partition("=")[0]
    takes_any_text = flag in ("-e", "--env", "-l", "--label", "--health-cmd")
    if flag.startswith("-") and (" " in flag or (" --" in option and not takes_any_text)):
        items = (re.sub(r"^([^= ]+) +", r"\1=", each) for each in re.split(r" +(?=--?[a-z])", option))
        raise ValueError(f'"{option}" would be one argument. Write {json.dumps([*items])}, one option an item')
    if key := {"-w": "workdir", "--workdir": "workdir", "--entrypoint": "keep_entrypoint"}.get(flag):
        raise ValueError(f"Slipway sets {flag} itself. Use the leg's `{key}`")
    if flag in ("--name", "-d", "--detach"):
        raise ValueError(f"with {flag}, Slipway could not follow the container. Remove it")
    return option


DockerOptions = Steps[Annotated[Line, AfterValidator(_check_docker_option)]]


class Leg(MatrixSection):
    """One test command, and where and when it runs."""

    in_place_of: ClassVar[dict[str, str]] = {
        "include": "Write the matrix as a list of maps, or add another leg",
        "strategy": "Put `matrix` in the leg itself",
        "needs": "Say `after`, or `downloads` for their files",
        "runs-on": "Say `runner`",
        "container": "Say `image`",
        "steps": "Put the commands in `run`, and actions in `before` or `finally`",
        "services": "Start them with `docker run` in a step of `before`",
        "if": "Say `when`, `paths` or `label`",
        "branches": "A leg runs for every branch, and its command can test $SLIPWAY_BRANCH",
    }

    image: Image = ""
    """An `IMAGE_NAME` from the image config, or a full reference to an outside image, such as `python:3.12`."""
    python: PythonVersion | None = None
    """In place of `image`: run on the runner itself, with this version of Python."""
    run: Command
    """The shell command, run with the checkout as its working directory."""
    pool: Slug | None = None
    """The runner pool. With no `pool` and no `runner`, the leg runs on a standard GitHub-hosted runner."""
    nodes: Count = 1
    """How many machines of the pool run the command together."""
    gpus: Annotated[int, Field(ge=1, le=99)] | None = None
    """How many of each node's GPUs the leg gets, if not all. The whole node is still paid for."""
    runner: Runner = ()
    """In place of `pool`: a standard label such as `macos-15`, your own runner's labels, or `{group, labels}`."""
    when: Annotated[Several[Trigger], Field(min_length=1)] = ("pr", "pr-docker", "daily", "release")
    """What runs it, besides a request. With a `label`, the default is `pr` alone."""
    paths: PathFilter = ()
    """On a pull request or a push, run only if a changed file matches. The syntax is that of GitHub's `paths`."""
    label: Annotated[Line, Field(max_length=50)] | None = None
    """On a pull request, run only if it has this label."""
    cron: Annotated[str, AfterValidator(check_cron)] | None = None
    """Its `daily` schedule, in UTC. Under `grants`, one of `daily.cron`. To run only then, say `when: daily`."""
    after: Several[LegWord] = ()
    """Start once these have passed: `quality`, or legs. A matrix's name stands for all of it, and `*` for any text."""
    downloads: Several[LegWord] = ()
    """Legs whose `artifacts` are put back where they were. They run first, wherever this leg does."""
    before: Steps[Step] = ()
    """A composite action's steps, which run on the runner before the command."""
    finally_: Steps[Step] = Field((), alias="finally")
    """The same after it, whatever its result."""
    required: bool = True
    """If false, the leg's failure fails no gate and opens no issue, and releases leave the leg out."""
    allow: Several[Literal["all-skipped", "no-efa"]] = ()
    """Results that would otherwise fail the leg: that it passed no test, or that its nodes sent nothing over EFA."""
    env: Named[EnvName, Text] = {}
    """Environment variables, passed as they are written."""
    secrets: Several[SecretName] = ()
    """Secrets from the stack's Pulumi config, passed as environment variables of the same names."""
    cache: Several[Cache] = ()
    """What to keep between runs: `pip`, `uv`, `huggingface`, `ccache`, or a folder such as `./data`."""
    artifacts: Several[Artifact] = ()
    """Files, folders or globs in the checkout to upload when the leg ends, whether it passed or not."""
    docker_options: DockerOptions = ()
    """More arguments for `docker run`, one an item, such as `--device=/dev/kfd`."""
    workdir: Workdir = WORKDIR
    """Where the checkout is mounted in the container. Move it if the image has files of its own there."""
    keep_entrypoint: bool = False
    """Run the command through the image's `ENTRYPOINT`, for an image that activates its environment there."""
    timeout_minutes: Minutes = 60
    """The leg fails after this long. For a pool, this is also the worst case that the budget counts."""
    stall_minutes: Annotated[int, Field(ge=0, le=1440)] | None = None
    """The leg fails if it prints nothing and ends no test for this long. 0 is never. Unset, it is 20 on a pool."""

    _key: str = PrivateAttr("")

    @model_validator(mode="before")
    @classmethod
    def _a_label_means_pull_requests(cls, written: object) -> object:
        return {"when": "pr", **written} if isinstance(written, dict) and written.get("label") else written

    @property
    def key(self) -> str:
        """The key under `tests` that the leg was written at. The legs of one matrix share it."""
        return self._key

    @property
    def outside(self) -> bool:
        """Whether the image is a full reference."""
        return is_reference(self.image)

    @property
    def on_own_image(self) -> bool:
        """Whether the image is an entry of the repo's image config."""
        return bool(self.image) and not self.outside

    @property
    def costly(self) -> bool:
        """Whether it runs on the team's own machines. A fork needs an approval for those, and a draft can skip them."""
        return bool(self.pool) or self.on_own_runner

    @property
    def on_own_runner(self) -> bool:
        return bool(self.runner) and not is_standard(self.runner)

    @property
    def hooks(self) -> dict[str, tuple[Step, ...]]:
        """Those of `before` and `finally` that have steps."""
        return {key: steps for key, steps in (("before", self.before), ("finally", self.finally_)) if steps}

    @property
    def waits_for(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.after, *self.downloads)))

    @property
    def most_silent_minutes(self) -> int:
        """Its `stall_minutes`, or the default for where it runs."""
        default = STALL_MINUTES_ON_A_POOL if self.pool else 0
        return default if self.stall_minutes is None else self.stall_minutes

    @property
    def node_hours(self) -> float:
        """The most that one run of it takes of its pool."""
        return node_hours(self.nodes, self.timeout_minutes) if self.pool else 0


def node_hours(nodes: int, minutes: int) -> float:
    return nodes * minutes / 60


def by_word(legs: Mapping[str, Leg]) -> dict[str, dict[str, Leg]]:
    """Return the legs that each word in `after` stands for: one leg, or all of a matrix."""
    meant: dict[str, dict[str, Leg]] = {}
    for name, leg in legs.items():
        for word in (name, leg.key):
            meant.setdefault(word, {})[name] = leg
    return meant


def matching_legs(word: str, words: Mapping[str, dict[str, Leg]]) -> dict[str, Leg]:
    """Return the legs that a word stands for, which may hold a `*`. `words` comes from `by_word`."""
    found = fnmatch.filter(words, word) if "*" in word else [word]
    return {name: leg for each in found for name, leg in words.get(each, {}).items()}


def awaited(legs: Mapping[str, Leg]) -> dict[str, tuple[str, ...]]:
    """Return what each leg waits for directly: the names of legs, and `quality`."""
    words = by_word(legs)
    meaning = cache(lambda word: [*matching_legs(word, words)] or ([QUALITY] if word == QUALITY else []))
    return {name: (*dict.fromkeys(chain(*map(meaning, leg.waits_for))),) for name, leg in legs.items()}


def downloaded(legs: Mapping[str, Leg]) -> dict[str, tuple[str, ...]]:
    """Return the names of the legs whose files each leg downloads."""
    words = by_word(legs)
    meaning = cache(lambda word: matching_legs(word, words))
    return {name: (*dict.fromkeys(chain(*map(meaning, leg.downloads))),) for name, leg in legs.items()}


def with_their_sources(names: Iterable[str], legs: Mapping[str, Leg]) -> set[str]:
    """Return these legs, and all whose files they need, however indirectly."""
    return _reached(names, downloaded(legs))


def with_their_users(names: Iterable[str], legs: Mapping[str, Leg]) -> set[str]:
    """Return these legs, and all that need their files, however indirectly."""
    users: dict[str, list[str]] = {name: [] for name in legs}
    for name, sources in downloaded(legs).items():
        for source in sources:
            users[source].append(name)
    return _reached(names, users)


def _reached(names: Iterable[str], graph: Mapping[str, Iterable[str]]) -> set[str]:
    found, waiting = set[str](), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += graph[name]
    return found


def stage_numbers(legs: Mapping[str, Leg]) -> dict[str, int]:
    """Return the length of the longest `after` chain that ends at each leg. A loop raises graphlib's CycleError."""
    graph, numbers = awaited(legs), dict[str, int]()
    for name in TopologicalSorter(graph).static_order():
        numbers[name] = 1 + max((numbers[other] for other in graph.get(name, ())), default=0)
    return {name: numbers[name] for name in legs}


def _flatten(expanded: dict[str, Any]) -> dict[str, Leg]:
    legs: dict[str, Leg] = {}
    for name, (key, leg) in name_all(expanded).items():
        legs[name] = leg.model_copy()
        legs[name]._key = key
    return legs


Tests = Annotated[
    Named[LegName, Annotated[Leg, WrapValidator(lambda written, _: expand(Leg, written))]],
    AfterValidator(_flatten),
    PlainSerializer(lambda legs: {leg.key: leg.written for leg in legs.values()}),
]
"""Legs by name, with every matrix expanded. A dump gives them as they were written."""
