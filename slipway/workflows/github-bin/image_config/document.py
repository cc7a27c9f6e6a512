"""Reads the YAML of an image config into nodes that remember their lines."""

import json
import re
import sys
from importlib.util import find_spec

if not find_spec("yaml"):
    # A hosted runner's own Python has PyYAML, and one from setup-python can borrow it.
    sys.path.append("/usr/lib/python3/dist-packages")
try:
    import yaml
except ImportError:
    sys.exit("This needs PyYAML, which GitHub's Ubuntu runners have. Elsewhere: python3 -m pip install pyyaml")

MAX_BYTES = 1_000_000
MAX_DEPTH = 20
MAX_VALUES = 100_000
MAX_IMAGES = 256  # GitHub's limit on the jobs of one matrix.

Node = yaml.Node
KEY = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)


class ConfigError(Exception):
    """The message has a line for each mistake."""


def _text(data: bytes, file: str) -> str:
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{file}: is over the limit of {MAX_BYTES:,} bytes.")
    try:
        return data.decode(json.detect_encoding(data))  # YAML marks UTF-16 and UTF-32 as JSON does.
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{file}:{line}: is not valid {error.encoding.upper()}. Save the file as UTF-8.") from None


def entries_of(data: bytes, file: str) -> list[yaml.Node]:
    """Return a node for each item of the top-level list."""
    text = _text(data, file)
    try:
        _check_size(text, file)
        loader = yaml.BaseLoader(text)
        loader.name = file
        root = loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        # An odd space often shows only on the line after it.
        for number, source in list(enumerate(text.split("\n"), 1))[max(line - 1, 0) : line + 1]:
            if odd := re.search("[\t\xa0]", source):
                what = "a tab" if odd[0] == "\t" else "a no-break space"
                raise ConfigError(f"{file}:{number}: has {what}. Use plain spaces.") from None
        if re.search(r"\[.*[^\s\"',\[]\{(version|major|minor)\}[^\"']*$", "".join(text.split("\n")[line : line + 1])):
            raise ConfigError(f"{file}:{line + 1}: a tag with braces needs quotes when it is inside [ ].") from None
        raise ConfigError(f"{file}:{line + 1}: {', '.join(filter(None, (error.context, error.problem)))}.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise ConfigError(f"{file}:{line}: holds the control character U+{error.character:04X}.") from None
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise ConfigError(f"{file}: must be a list of images, such as `- {{IMAGE_NAME: cpu, TAGS: [acme/app:cpu]}}`.")
    if len(root.value) > MAX_IMAGES:
        raise ConfigError(f"{file}: has {len(root.value)} images, and GitHub runs at most {MAX_IMAGES} in a matrix.")
    return list(root.value)


def _check_size(text: str, file: str) -> None:
    """Refuse deep nesting, and aliases that loop or multiply, before anything is built from them."""
    total, sizes = 0, {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.BaseLoader):
        place = f"{file}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            sizes[anchor] = total - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            total += sizes[event.anchor]
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise ConfigError(f"{place}: *{event.anchor} names no anchor that ends before it.")
            total += sizes[event.anchor]
        if len(unclosed) > MAX_DEPTH or total > MAX_VALUES:
            raise ConfigError(f"{place}: is over the limit of {MAX_DEPTH} levels, or of {MAX_VALUES:,} values.")


def place_of(node: yaml.Node) -> str:
    return f"{node.start_mark.name}:{node.start_mark.line + 1}"


def fields_of(node: yaml.Node, label: str) -> dict[str, yaml.Node]:
    """Return a map's values, with `<<` merged in."""
    if not isinstance(node, yaml.MappingNode):
        raise ConfigError(f"{place_of(node)}: {label}: must be a map of keys to values.")
    merged: dict[str, yaml.Node] = {}
    own: dict[str, yaml.Node] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode) or not (key.value == "<<" or KEY.fullmatch(key.value)):
            shown = repr(key.value) if isinstance(key, yaml.ScalarNode) else "a list or a map"
            raise ConfigError(f"{place_of(key)}: {label}: {shown} is not the name of a build argument.")
        if key.value in own:
            raise ConfigError(f"{place_of(key)}: {label}: {key.value} is also at {place_of(own[key.value])}.")
        own[key.value] = value
    if merge := own.pop("<<", None):
        for source in merge.value if isinstance(merge, yaml.SequenceNode) else [merge]:
            merged = fields_of(source, label) | merged
    return merged | own


def is_map(node: yaml.Node) -> bool:
    return isinstance(node, yaml.MappingNode)


def text_of(node: yaml.Node, label: str, key: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise ConfigError(f"{place_of(node)}: {label}: {key} must be one value. Put it in quotes if it has [ or {{.")
    return "" if node.style is None and node.value in ("~", "null", "Null", "NULL") else str(node.value)


def texts_of(node: yaml.Node, label: str, key: str) -> tuple[str, ...]:
    """Return a list's values, without the empty ones. One value stands for a list of one."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    return tuple(text for item in items if (text := text_of(item, label, f"each of {key}")))
