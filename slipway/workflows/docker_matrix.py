"""Joins the image config's reader into one file, gen_docker_matrix.py, which a repo's own workflows can run."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

# Each comes after those that it imports. They share one namespace, so no two may define the same name.
_MODULES = (
    "errors",
    "spec/problems",
    "spec/reader",
    "spec/image_names",
    "spec/image_config/image",
    "spec/image_config/tags",
    "spec/image_config/entries",
    "spec/image_config/matrix",
)
_HEAD = '''\
"""Turns an image config into a job matrix, as a line for GITHUB_OUTPUT."""

{imports}

# A hosted runner's own Python has PyYAML, and one from setup-python can borrow it.
sys.path.append("/usr/lib/python3/dist-packages")
try:
    import yaml
except ImportError:
    sys.exit("This needs PyYAML, which GitHub's Ubuntu runners have. Elsewhere: python3 -m pip install pyyaml")
'''


@cache
def script() -> str:
    """Return the modules' own lines, without their docstrings and without what `main` does not reach."""
    source = "\n".join(files("slipway").joinpath(f"{name}.py").read_text("utf-8") for name in _MODULES)
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    used = _reached(tree)
    text, before = _HEAD.format(imports="\n".join(_imports(tree, used))), None
    for node in (node for node in tree.body if _name(node) in used):
        dropped = {number for part in _unwanted(node, used) for number in _span(part)}
        kept = "".join(lines[number] for number in _span(node) if number not in dropped)
        gap = "" if isinstance(node, ast.Assign) and isinstance(before, ast.Assign) else "\n\n"
        text += gap + re.sub(r"(?m)^(class .*:\n|\n)\n+", r"\1", kept).rstrip() + "\n"
        before = node
    return f'{text}\n\nif __name__ == "__main__":\n    main()\n'


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0])
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else ""


def _methods(node: ast.AST) -> dict[str, ast.stmt]:
    """Return a class's ordinary methods by `.name`, which any attribute of that name reaches."""
    members = node.body if isinstance(node, ast.ClassDef) else []
    return {f".{each.name}": each for each in members if isinstance(each, ast.FunctionDef) and each.name[:2] != "__"}


def _reached(tree: ast.Module) -> set[str]:
    definitions = [pair for node in tree.body for pair in [(_name(node), node), *_methods(node).items()]]
    used: set[str] = set()
    waiting: list[ast.AST] = [ast.Name("main")]
    while waiting:
        node = waiting.pop()
        name = node.id if isinstance(node, ast.Name) else f".{node.attr}" if isinstance(node, ast.Attribute) else ""
        if name and name not in used:
            used.add(name)
            waiting += [definition for defined, definition in definitions if defined == name]
        waiting += [child for child in ast.iter_child_nodes(node) if child not in _methods(node).values()]
    return used


def _unwanted(node: ast.stmt, used: set[str]) -> Iterator[ast.stmt]:
    yield from (method for name, method in _methods(node).items() if name not in used)
    for parent in ast.walk(node):
        if isinstance(parent, ast.ClassDef | ast.FunctionDef) and len(parent.body) > 1:
            yield from (e for e in parent.body if isinstance(e, ast.Expr) and isinstance(e.value, ast.Constant))


def _span(node: ast.stmt) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or first)


def _imports(tree: ast.Module, used: set[str]) -> list[str]:
    """Return the imports from the standard library."""
    modules: set[str] = set()
    names: dict[str, set[str]] = defaultdict(set)
    for node in tree.body:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names} & used - {"yaml"}
        elif isinstance(node, ast.ImportFrom) and not node.level and not str(node.module).startswith("slipway"):
            names[str(node.module)] |= {alias.name for alias in node.names} & used
    lines = [f"from {module} import {', '.join(sorted(names[module]))}" for module in sorted(names) if names[module]]
    return [*(f"import {module}" for module in sorted(modules)), *lines]
