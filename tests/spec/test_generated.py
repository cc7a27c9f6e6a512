"""The JSON Schema and the reference page follow the models. Run this file as a script to write them again."""

import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from slipway.spec.reference import reference_page
from slipway.spec.schema import json_schema, library_schema

ROOT = Path(__file__).parents[2]
GENERATED = {
    "stacks/schema.json": lambda: json.dumps(json_schema(), indent=2) + "\n",
    "slipway/workflows/tools_repo/schema.json": lambda: json.dumps(library_schema(), indent=2) + "\n",
    "docs/reference.md": reference_page,
}
STACK_FILES = [file for file in sorted(ROOT.glob("stacks/*.yaml")) if not file.name.startswith("Pulumi.")]


def complaints(text):
    return [error.json_path for error in Draft202012Validator(json_schema()).iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("path", GENERATED)
def test_the_committed_copy_is_current(path):
    assert (ROOT / path).read_text() == GENERATED[path](), "run `make generated`"


@pytest.mark.parametrize("file", STACK_FILES, ids=lambda file: file.name)
def test_each_stack_file_names_the_schema_and_satisfies_it(file):
    assert file.read_text().startswith("# yaml-language-server: $schema=schema.json\n")
    assert complaints(file.read_text()) == []


def test_an_editor_accepts_what_slipway_accepts():
    assert complaints("x-a: 1\nrepos: {a: {protect: main, quality: {python: [3.10]}, tests: {b: null}}, b: }") == []
    assert complaints("repos: {a: {tests: {b: {matrix: {n: [1, 2]}, nodes: '{n}'}, c: {matrix: [{n: 1}]}}}}") == []


@pytest.mark.parametrize("text", ["repo: {}", "repos: {a: {protcet: [x]}}", "repos: {a: {teams: {x: write}}}"])
def test_an_editor_flags_a_wrong_key_or_choice(text):
    assert complaints(text)


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ((ROOT / "examples/trainer/.github/slipway.yaml").read_text(), True),
        ("", True),
        ("x-a: 1\nquality:\ntests: {b: {matrix: {n: [1, 2]}, nodes: '{n}', python: 3.10, run: x}}", True),
        ("tests: {b: {python: 3.10}}", False),
        ("tests: {b: {run: x, when: weekly}}", False),
        ("setup: [x]", False),
    ],
    ids=["example", "empty", "matrix", "no run", "wrong choice", "the stack's key"],
)
def test_an_editor_checks_a_librarys_file(text, valid):
    assert Draft202012Validator(library_schema()).is_valid(yaml.safe_load(text)) is valid


def test_every_key_is_described():
    schema = json_schema()
    sections = [schema, *schema["$defs"].values()]
    assert [
        key for section in sections for key, field in section["properties"].items() if not field.get("description")
    ] == []


if __name__ == "__main__":
    for path, generate in GENERATED.items():
        (ROOT / path).write_text(generate())
