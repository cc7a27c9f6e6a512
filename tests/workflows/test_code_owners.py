"""Whom our lines of CODEOWNERS make the owner of each file. git judges the patterns, whose syntax GitHub borrows."""

import subprocess

import pytest

from slipway.marks import BEGIN, CODE_OWNERS, END
from slipway.workflows import is_managed
from slipway.workflows.code_owners import code_owners
from tests.doctor.helpers import stack

ADMINS = {"teams": {"infra": "admin", "ml": "push"}, "setup": "./.github/setup.sh --all"}
ALWAYS_THEIRS = {"README.md", "docs/index.md"}
UNDER_GRANTS_THEIRS = {".github/slipway.yaml", ".github/pull_request_template.md"}
ALWAYS_OURS = {
    *(f".github/{path}" for path in ("workflows/a.yaml", "bin/a.py", "actions/a/action.yaml", "scripts/a.sh")),
    *(".github/slipway.lock", ".github/setup.sh", CODE_OWNERS, "CODEOWNERS", "docs/CODEOWNERS"),
}


def lines_for(**repo):
    return code_owners(stack(repos={"lib": repo}), "lib").get(CODE_OWNERS)


@pytest.mark.parametrize(
    ("keys", "owned"), [({"grants": {}}, ALWAYS_OURS), ({"quality": {}}, ALWAYS_OURS | UNDER_GRANTS_THEIRS)]
)
def test_the_admins_own_what_runs_beside_credentials_and_no_line_matches_the_librarys_files(tmp_path, keys, owned):
    rules = [line.split() for line in lines_for(**ADMINS, **keys).splitlines() if not line.startswith("#")]
    assert {tuple(owners) for _, *owners in rules} == {("@acme/infra",)}
    (tmp_path / ".gitignore").write_text("\n".join(pattern for pattern, *_ in rules))
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    paths = ALWAYS_OURS | ALWAYS_THEIRS | UNDER_GRANTS_THEIRS
    matched = subprocess.run(["git", "check-ignore", *paths], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert set(matched.stdout.split()) == owned


def test_the_stacks_lines_stay_inside_one_pair_of_marks_and_no_owner_means_no_lines():
    text = lines_for(code_owners=f"{BEGIN}\n* @ann\n{END}\n/docs/ @bob\n")
    assert text.startswith(BEGIN)
    assert text.splitlines()[1:] == ["* @ann", "/docs/ @bob", END]
    assert (is_managed(text), is_managed(f"{text}/src/ @ann\n")) == (True, False)
    assert lines_for(quality={}) is None
