"""Path filters, and the changes that they see in a real git history."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.workflows.scripts import module, script


@pytest.mark.parametrize(
    ("patterns", "matching", "others"),
    [
        ("*", "README.md .hidden", "docs/a.md"),
        ("*.jsx?", "page.js page.jsx", "page.jsxx a/page.js"),
        ("**.txt", "a.txt a/b/c.txt", "atxt a.txt/b"),
        ("docs/*", "docs/a.md", "docs/a/b.md docs"),
        ("docs/**/*.md", "docs/a.md docs/a/b/c.md", "docs.md a/docs/b.md"),
        ("**/README.md", "README.md js/README.md", "NOT-README.md"),
        ("**/*src/**", "a/src/app.js my-src/code/app.js", "src.js"),
        ("v[0-9]+.md", "v1.md v10.md", "v.md va.md"),
        (r"c\+\+/** \!a", "c++/a !a", "c/a a"),
        ("*.md !README.md README*", "a.md README.md README.doc", "docs/a.md"),
        ("src/** !**.md", "src/a.py", "src/a/b.md SRC/a.py"),
    ],
)
def test_a_filter_means_what_it_means_to_github(patterns, matching, others):
    paths = f"{matching} {others}".split()
    assert [path for path in paths if module("changes").matches(patterns.split(), [path])] == matching.split()


def is_due(name, payload, **env):
    event = Path("../event.json")
    event.write_text(json.dumps({"repository": {"default_branch": "main"}, **payload}))
    rules = json.dumps({"leg": {"paths": ["src/**"]}})
    ran = script("plan", RULES=rules, PROTECTED="main\n", GITHUB_EVENT_NAME=name, GITHUB_EVENT_PATH=event, **env)
    return {"due": True, "not-due": False}[ran.outputs["leg"]]


def merged_is_due(checkout, base, branch="main", main=None):
    """Merges HEAD into `base`, as GitHub does for a pull request into `branch`."""
    head = checkout.git("rev-parse", "HEAD")
    checkout.git("update-ref", "refs/remotes/origin/main", main or base)
    checkout.git("switch", "--detach", base)
    checkout.git("merge", "--no-ff", "--no-edit", head)
    pull = {"base": {"sha": base, "ref": branch}, "head": {"sha": head}}
    return is_due("pull_request", {"pull_request": pull}, GITHUB_REF="refs/pull/1/merge")


@pytest.mark.parametrize(("old", "new", "due"), [("src/a", "b", True), ("b", "src/a", True), ("b", "c", False)])
def test_both_ends_of_a_rename_count(checkout, old, new, due):
    base = checkout.commit({old: "text\n" * 20, "src/kept": ""})
    checkout.git("mv", old, new)
    checkout.commit({})
    assert merged_is_due(checkout, base) == due


def test_a_submodules_new_commit_counts_though_gitmodules_ignores_it(checkout):
    base = checkout.commit({".gitmodules": '[submodule "ops"]\npath = src/ops\nurl = ../ops\nignore = all\n'})
    checkout.git("update-index", "--add", "--cacheinfo", f"160000,{base},src/ops")
    checkout.git("commit", "--allow-empty", "--message", "Add a submodule")
    assert merged_is_due(checkout, base)


@pytest.mark.slow
def test_a_file_counts_behind_3000_others_whatever_its_name(checkout):
    base = checkout.commit({})
    checkout.commit({f"docs/{number}": "" for number in range(3001)} | {'src/é "a"\n.py': ""})
    assert merged_is_due(checkout, base)


@pytest.mark.parametrize(("below", "due"), [("src/a.py", True), ("docs/b.md", False)])
def test_a_stacked_pull_request_counts_what_it_would_bring_if_it_were_retargeted(checkout, below, due):
    main, base, _ = (checkout.commit(files) for files in ({}, {below: ""}, {"docs/a.md": ""}))
    assert merged_is_due(checkout, base, "topic", main) == due


@pytest.mark.parametrize(("below", "due"), [("src/a.py", True), ("docs/b.md", False)])
def test_a_retargeted_pull_request_counts_what_it_brings_though_github_still_merges_it_into_the_old_base(
    checkout, below, due
):
    main, old_base, _ = (checkout.commit(files) for files in ({}, {below: ""}, {"docs/a.md": ""}))
    assert merged_is_due(checkout, old_base, "main", main) == due


def test_what_has_reached_the_base_since_the_merge_does_not_count(checkout):
    base, main = checkout.commit({}), checkout.commit({"src/a.py": ""})
    checkout.git("switch", "--detach", base)
    checkout.commit({"docs/a.md": ""})
    assert not merged_is_due(checkout, base, main=main)


def test_a_push_counts_all_of_its_commits_and_a_new_branch_counts_everything(checkout):
    first, second, _ = (checkout.commit({path: ""}) for path in ("a", "src/a", "b"))
    assert [is_due("push", {"before": before}) for before in (first, second, "0" * 40)] == [True, False, True]


@pytest.mark.parametrize(("path", "due"), [("src/a", True), ("docs/a", False)])
def test_the_privileged_trigger_sees_a_forks_change_without_checking_it_out(checkout, tmp_path, path, due):
    base = checkout.commit({})
    subprocess.run(["git", "clone", "--quiet", ".", tmp_path / "origin"], check=True)
    checkout.git("remote", "add", "origin", str(tmp_path / "origin"))
    checkout.git("update-ref", "refs/remotes/origin/main", base)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path / "origin")
        head = checkout.commit({path: ""})
    pull = {"base": {"sha": base, "ref": "main"}, "head": {"sha": head}}
    assert is_due("pull_request_target", {"pull_request": pull}) == due
    assert not Path(path).exists()
