"""A library's own linters must not fail on files that only the stack can change."""

import subprocess
import sys

import pytest
from yamllint import linter
from yamllint.config import YamlLintConfig

from slipway.workflows import files_of
from tests.github.helpers import git
from tests.workflows.dry_run import with_grants
from tests.workflows.specs import FULL, stack_of

STACK = stack_of(FULL)
FILES = files_of(STACK, "lib")


def checkout(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "init")
    git(folder, "add", ".")


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["{}", "{indentation: {indent-sequences: false}, quoted-strings: enable}"])
def test_yamllint_finds_nothing_under_its_default_rules_or_stricter_ones(rules):
    config = YamlLintConfig(f"{{extends: default, rules: {rules}}}")
    both = (FILES, files_of(with_grants(STACK)[0], "lib"))
    for text in {text for files in both for path, text in files.items() if path.endswith(".yaml")}:
        assert list(linter.run(text, config)) == []
    assert list(linter.run(FILES[".github/workflows/pr-cpu.yaml"].replace("# yamllint disable\n", ""), config))


def test_ruff_finds_nothing_under_every_rule_and_another_format(tmp_path):
    assert any(path.endswith(".py") for path in FILES)
    checkout(tmp_path, FILES | {"ruff.toml": 'line-length = 70\nformat.quote-style = "single"\nlint.select = ["ALL"]'})
    for command in (["check"], ["format", "--check"]):
        done = subprocess.run([sys.executable, "-m", "ruff", *command], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:]
