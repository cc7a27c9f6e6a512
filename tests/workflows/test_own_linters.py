"""A library's own linters must not fail on files that only the stack can change."""

import subprocess
import sys

import pytest
from yamllint import linter
from yamllint.config import YamlLintConfig

from slipway.workflows import files_of
from tests.doctor.helpers import CPU, stack
from tests.github.helpers import git

FILES = files_of(stack(repos={"lib": {**CPU, "quality": {}, "teams": {"infra": "admin"}}}), "lib")


def checkout(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    git(folder, "init")
    git(folder, "add", ".")


@pytest.mark.slow
@pytest.mark.parametrize("rules", ["{}", "{indentation: {indent-sequences: false}, quoted-strings: enable}"])
def test_yamllint_finds_nothing_under_its_default_rules_or_stricter_ones(rules):
    config, text = YamlLintConfig(f"{{extends: default, rules: {rules}}}"), FILES[".github/workflows/pr-cpu.yaml"]
    assert list(linter.run(text, config)) == []
    assert list(linter.run(text.replace("# yamllint disable\n", ""), config))


def test_ruff_finds_nothing_under_every_rule_and_another_format(tmp_path):
    checkout(tmp_path, FILES | {"ruff.toml": 'line-length = 70\nformat.quote-style = "single"\nlint.select = ["ALL"]'})
    for command in (["check"], ["format", "--check"]):
        done = subprocess.run([sys.executable, "-m", "ruff", *command], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:]
