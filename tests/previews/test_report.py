"""From Pulumi's JSON to Markdown, which is read back with a CommonMark parser."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from slipway.previews import report
from slipway.previews.result import Change, CheckChange, Detail, FileChange, Requirement, Result
from slipway.previews.summary import summarize

COMMIT = "c" * 40
RULESET = "github:index/repositoryRuleset:RepositoryRuleset"
FILE = "github:index/repositoryFile:RepositoryFile"
FILES = "pulumi-python:dynamic/slipway:Files"
SECRET = "github:index/actionsSecret:ActionsSecret"
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def step(op, kind, name, old=None, new=None, *, paths=(), live=None, **state):
    made = {"op": op, "urn": f"urn:pulumi:prod::infra::slipway:index:Library${kind}::{name}", "diffReasons": paths}
    if old is not None:
        made["oldState"] = {"custom": True, "inputs": old, "outputs": old | (live or {}), **state}
    if new is not None:
        made["newState"] = {"custom": True, "inputs": new, **state}
    return made


def page(*steps, drift=False, **more):
    result = summarize("prod", {"steps": steps, **more}, drift=drift)
    return report.preview(COMMIT, [result], "https://example.com/run", report.COMMENT_LIMIT)


def ruleset(*checks, includes=("refs/heads/main",), excludes=(), **more):
    return {
        "enforcement": "active",
        "conditions": {"refName": {"includes": list(includes), "excludes": list(excludes)}},
        "rules": {"requiredStatusChecks": {"requiredChecks": [{"context": c, "integrationId": 15368} for c in checks]}},
        **more,
    }


def file(content, branch="main"):
    return {"file": "a.yaml", "branch": branch, "content": content}


def test_deletions_and_replacements_come_first_and_what_is_kept_is_not_called_deleted():
    text = page(
        step("create", "aws:iam/role:Role", "a", new={}),
        step("delete", "github:index/repository:Repository", "b", old={}, retainOnDelete=True),
        step("replace", "aws:ec2/subnet:Subnet", "c", {"cidrBlock": "1"}, {"cidrBlock": "2"}, paths=["cidrBlock"]),
        step("create-replacement", "aws:ec2/subnet:Subnet", "c", {}, {}),
        step("delete", SECRET, "d", old={}),
        step("delete", "slipway:index:Library", "e", old={}, custom=False),
        step("update", "pulumi:providers:docker", "f", {"host": "a"}, {"host": "b"}, paths=["host"]),
    )
    assert [line for line in text.splitlines() if line.lstrip().startswith("- ")] == [
        "- **Delete** `ActionsSecret` `d`",
        "- **Replace** `ec2 Subnet` `c`",
        "  - `cidrBlock`: `1` → `2`",
        "- Stop managing, but keep, `Repository` `b`",
        "- Create `iam Role` `a`",
    ]


def test_required_checks_are_put_in_words():
    wider = ruleset("gate", includes=["refs/heads/release/*", "~DEFAULT_BRANCH"], excludes=["refs/heads/release/1"])
    text = page(
        step("update", RULESET, "lib/checks/gate", ruleset("gate", "same"), wider),
        step("create", RULESET, "lib/checks/same", new=ruleset("same")),
        step("delete", RULESET, "lib/checks/old", old=ruleset("old")),
    )
    assert [line for line in text.splitlines() if line.startswith("- In")] == [
        "- In `lib`, `gate` will be required on the default branch, `release/*` (except `release/1`), "
        "from GitHub Actions. Now it is required on `main`, from GitHub Actions.",
        "- In `lib`, `old` is **no longer required**.",
    ]


def test_one_change_to_several_branches_is_one_diff():
    text = page(
        *(
            step("update", FILE, f"lib/branches/{b}/a.yaml", file("a\nb\n", b), file("a\nc", b), paths=["content"])
            for b in ("dev", "main")
        )
    )
    diffs = [token.content for token in MARKDOWN.parse(text) if token.info == "diff"]
    assert diffs == ["--- a/a.yaml\n+++ b/a.yaml\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n\\ No newline at end of file\n"]
    assert "On `lib@dev`, `lib@main`:" in text


def files(texts, **more):
    return {"branch": "main", "repository": "lib", "files": texts, **more}


def summary_of(*steps, drift=False):
    result = summarize("prod", {"steps": steps}, drift=drift)
    edits = {each.path: each.diff.splitlines()[3:] for each in result.files}
    return [(each.action, each.name) for each in result.changes], edits


def test_each_file_of_a_commit_is_a_change_with_a_diff_of_its_own():
    old, new = files({"a": "1\n", "b": "1\n", "same": ""}), files({"b": "2\n", "c": "2\n", "same": ""})
    changes = [("delete", "lib/branches/main/a"), ("update", "lib/branches/main/b"), ("create", "lib/branches/main/c")]
    expected = changes, {"a": ["-1"], "b": ["-1", "+2"], "c": ["+2"]}
    assert summary_of(step("update", FILES, "lib/files/main", old, new)) == expected
    assert summary_of(step("update", FILES, "lib/files/main", old, new), drift=True) == expected
    assert summary_of(step("create", FILES, "lib/files/main", new=new | {"replaces": old["files"]})) == expected
    assert summary_of(step("delete", FILES, "lib/files/main", files({"a": "1\n"}))) == (changes[:1], {"a": ["-1"]})


@pytest.mark.parametrize(("op", "old"), [("create", None), ("update", files({}))])
def test_a_hand_written_file_that_is_overwritten_shows_what_it_loses(op, old):
    new = files({"a": "kept\nours\n"}, overwrites={"a": "kept\ntheirs\n"})
    expected = [("update", "lib/branches/main/a")], {"a": [" kept", "-theirs", "+ours"]}
    assert summary_of(step(op, FILES, "lib/files/main", old, new)) == expected


def test_a_file_that_is_handed_over_is_shown_to_lose_only_its_header():
    old, new = files({"a": "# Generated by Slipway.\n\ntests: {}\n"}), files({}, handOver=["a"])
    expected = [("update", "lib/branches/main/a")], {"a": ["-# Generated by Slipway.", "-", " tests: {}"]}
    assert summary_of(step("update", FILES, "lib/files/main", old, new)) == expected


def test_a_programs_own_files_are_shown_on_their_repo():
    own = step("create", FILES, "policies", new=files({"a": "1\n"}))
    own["urn"] = own["urn"].replace("Library", "ManagedFiles")
    assert "On `lib@main`:" in page(own)


def test_a_file_that_was_given_as_a_secret_has_no_diff():
    given = files({"key": "[secret]"})
    drifted = step("update", FILES, "lib/files/main", given, given, live={"files": {"key": "hunter2"}})
    assert summary_of(drifted, drift=True) == ([("update", "lib/files/main")], {})


def test_what_only_orders_or_hands_over_files_is_no_change():
    late = step("delete", "pulumi-python:dynamic/slipway:LateRemoval", "lib/files/main:0a", {"branch": "main"})
    former = step("delete", f"slipway:index:Branches${FILE}", "lib/branches/main/a", file("a"), retainOnDelete=True)
    assert summary_of(late, former) == ([], {})


def test_a_change_inside_a_policy_is_shown_by_its_path():
    old, new = (f'{{"Statement": [{{"Action": "{action}", "Effect": "Allow"}}]}}' for action in ("ecr:Get", "ecr:*"))
    text = page(
        step("update", "aws:iam/rolePolicy:RolePolicy", "p", {"policy": old}, {"policy": new}, paths=["policy"])
    )
    assert "`policy.Statement[0].Action`: `ecr:Get` → `ecr:*`" in text


@pytest.mark.parametrize("given_as", [{"hook": {"key": "[secret]", "url": "a"}}, {"hook": "[secret]"}])
def test_a_secret_that_a_provider_reads_back_in_the_clear_is_not_shown(given_as):
    live = {"hook": {"key": "hunter2", "url": "a"}}
    text = page(step("update", SECRET, "s", given_as, given_as, paths=["hook"], live=live), drift=True)
    assert "`hook` changes" in text
    assert "hunter2" not in text


def test_a_bypass_list_is_ignored_only_where_it_was_hidden():
    wanted = ruleset(bypassActors=[{"actorId": 1}])

    def changes(live, drift):
        update = step("update", RULESET, "lib/r", wanted | live, wanted, paths=["bypassActors"])
        return summarize("prod", {"steps": [update]}, drift=drift).changes

    assert changes({"bypassActors": []}, drift=True) == []
    assert changes({"bypassActors": []}, drift=False) != []
    assert changes({"bypassActors": [{"actorId": 2}]}, drift=True) != []


def test_other_code_in_the_controller_is_drift():
    old, new = {"codeSha256": "a"}, {"codeSha256": "b"}
    update = step("update", "aws:lambda/function:Function", "f", old, new, paths=["codeSha256"])
    [change] = summarize("prod", {"steps": [update]}, drift=True).changes
    assert [detail.path for detail in change.details] == ["codeSha256"]


def test_errors_and_warnings_are_shown_and_other_output_is_not():
    said = [{"severity": kind, "message": f"{kind}: the {kind} text\n"} for kind in ("info#err", "warning", "error")]
    text = page(diagnostics=said)
    assert "### `prod`: failed" in text
    assert [token.content for token in MARKDOWN.parse(text) if token.type == "fence"] == [
        "the error text\n",
        "the warning text\n",
    ]


def holding(text):
    rule = Requirement(branches=[text], excepted=[text])
    return Result(
        stack="prod",
        warnings=[text],
        changes=[Change(action="replace", kind=text, name=text, details=[Detail(path=text, old=text, new=text)])],
        checks=[CheckChange(repo=text, check=text, old=rule, new=rule)],
        files=[FileChange(path="a.yaml", places=[text], diff=text)],
    )


def outline(text):
    """Everything on the page but what is inside code."""
    tokens = (each for token in MARKDOWN.parse(text) for each in token.children or [token])
    return [(token.type, "" if token.type in ("code_inline", "fence") else token.content) for token in tokens]


MARKUP = ["`", "```", "~~~", "\n", "\r", "\n\n", " ", "\\", "</details>", "<!--", "@a", "#1", "[a](b)", "|", "\u202e"]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=8).map("".join))
def test_a_users_text_stays_text(text):
    shown, plain = (report.preview(COMMIT, [holding(each)], "u", report.COMMENT_LIMIT) for each in (text, "word"))
    assert outline(shown) == outline(plain)
    assert "\u202e" not in shown


def test_a_flood_fits_and_does_not_push_out_another_stacks_deletion():
    flood = Result(
        stack="dev",
        changes=[Change(action="delete", kind="Role", name=f"{'é' * 50}{number}") for number in range(2000)],
        files=[FileChange(path="big.yaml", places=["lib@main"], diff="+line\n" * 20_000)],
    )
    other = Result(
        stack="prod", errors=["x" * 100_000 + "the cause"], changes=[Change(action="delete", kind="Role", name="vital")]
    )

    text = report.preview(COMMIT, [flood, other], "u", report.COMMENT_LIMIT)

    assert 60_000 < len(text.encode()) <= report.COMMENT_LIMIT
    assert "2,000 to delete" in text
    assert f"**{2000 - text.count('é' * 50):,} more did not fit.**" in text
    assert "`vital`" in text
    assert "the cause" in text
    assert text.endswith("has a longer report in its summary.")
    assert "did not fit" not in report.preview(COMMIT, [flood, other], "u", report.SUMMARY_LIMIT)


def test_a_long_list_of_reasons_is_cut():
    text = report.waiting(COMMIT, [f"reason {number}" for number in range(5000)])
    assert "And 4,990 more." in text
    assert f"/preview {COMMIT}" in text
