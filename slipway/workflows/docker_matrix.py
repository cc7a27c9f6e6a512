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
_TAIL = '\n\nif __name__ == "__main__":\n    main()\n'


@cache
def script() -> str:
    """Return the modules' own lines, without their docstrings and without what `main` does not reach."""
    source = "\n\n".join(files("slipway").joinpath(f"{name}.py").read_text("utf-8") for name in _MODULES)
    tree = ast.parse(source)
    used = _reached(tree)
    dropped = {line for node in _unwanted(tree, used) for line in range(node.lineno, (node.end_lineno or 0) + 1)}
    body = "".join(line for number, line in enumerate(source.splitlines(True), 1) if number not in dropped)
    body = re.sub(r"(?m)^(class .*:\n)\n+(?=\S)", r"\1    pass\n\n", body)
    return _HEAD.format(imports="\n".join(_imports(tree, used))) + _spaced(body) + _TAIL


def _defined(node: ast.AST) -> str:
    if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
        return node.targets[0].id
    return node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("__") else ""


def _reached(tree: ast.Module) -> set[str]:
    """Return the names that `main` leads to. A method counts as reached if any attribute has its name."""
    definitions = defaultdict(list)
    for node in tree.body:
        for part in node.body if isinstance(node, ast.ClassDef) else []:
            definitions[_defined(part)].append(part)
        definitions[_defined(node)].append(node)
    used: set[str] = set()

    def visit(node: ast.AST) -> None:
        name = node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
        if name and name not in used:
            used.add(name)
            for definition in definitions[name]:
                visit(definition)
        for child in ast.iter_child_nodes(node):
            if not (isinstance(node, ast.ClassDef) and _defined(child)):
                visit(child)

    visit(ast.Name("main"))
    return used


def _unwanted(parent: ast.Module | ast.ClassDef | ast.FunctionDef, used: set[str]) -> Iterator[ast.stmt]:
    for node in parent.body:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_docstring or isinstance(node, ast.Import | ast.ImportFrom) or _defined(node) not in ("", *used):
            yield node
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield from _unwanted(node, used)


def _imports(tree: ast.Module, used: set[str]) -> list[str]:
    """Return the imports from the standard library."""
    modules, names = set(), defaultdict(set)
    for node in tree.body:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names} & used - {"yaml"}
        elif isinstance(node, ast.ImportFrom) and not node.level and not str(node.module).startswith("slipway"):
            names[str(node.module)] |= {alias.name for alias in node.names} & used
    lines = [f"from {module} import {', '.join(sorted(names[module]))}" for module in sorted(names) if names[module]]
    return [*(f"import {module}" for module in sorted(modules)), *lines]


def _spaced(body: str) -> str:
    """Close the gaps that the dropped lines leave."""
    body = re.sub(r"(?m)^(class .*:\n)\n+", r"\1", f"\n\n{body.strip()}\n")
    return re.sub(r"\n{3,}(?= )", "\n\n", re.sub(r"\n{4,}", "\n\n\n", body))
