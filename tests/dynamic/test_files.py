"""A branch's files, written to the GitHub stand-in in one commit."""

import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest
from pulumi.output import Unknown
from pulumi.runtime.rpc import UNKNOWN

from slipway.errors import UserError
from slipway.observe.github.edits import LEAVING
from slipway.sandbox.github import DEPLOY
from slipway.sandbox.github.routes import git_data
from tests.dynamic.branch import GATE, Branch
from tests.github.helpers import CLASSIC, REVIEWS, ok

FIRST = {GATE: "on: pull_request\n", "bin/run.py": "print('é')\r\n", "empty": ""}
SECOND = {GATE: "on: push\n", "bin/new.py": "", "empty": ""}


@pytest.fixture
def branch(org):
    return Branch(org.repo())


def test_each_update_is_one_signed_commit_that_says_what_changed(branch):
    requests = branch.requests_of(lambda: branch.up(FIRST))
    assert [each.reply["verification"]["verified"] for each in requests if each.path.endswith("/git/commits")] == [True]
    assert branch.live() == FIRST
    branch.up(SECOND)
    assert branch.live() == SECOND
    branch.up(SECOND | {"empty": "full"})
    branch.destroy()
    assert list(branch.modes()) == ["README.md"]
    assert branch.messages()[1:3] == [
        "Add 1, update 1 and remove 1 files that Slipway manages\n\n"
        f"- Add bin/new.py\n- Update {GATE}\n- Remove bin/run.py",
        "Update empty\n\nSlipway manages this file.",
    ]
    assert [message.partition(" files")[0] for message in branch.messages()[::3]] == ["Add 3", "Remove 3"]


def test_files_that_are_there_already_make_no_commit_and_a_script_stays_executable(branch):
    branch.repo.hub.commit(branch.repo.name, "main", FIRST, executable=["bin/run.py"])
    assert branch.writes_of(lambda: branch.up(FIRST)) == []
    branch.up(FIRST | {"bin/run.py": "pass\n"})
    assert (branch.modes()["bin/run.py"], branch.modes()[GATE]) == ("100755", "100644")


def test_the_first_commit_removes_what_it_replaces_and_does_not_want(branch):
    branch.repo.hub.commit(branch.repo.name, "main", FIRST | {"theirs": ""})
    branch.up(SECOND, replaces=FIRST)
    assert (branch.live(), len(branch.messages())) == (SECOND | {"theirs": ""}, 2)
    assert branch.differs(SECOND).changes is False


def test_a_renamed_repo_is_not_rewritten_but_another_repo_or_branch_is_a_replacement(org, branch):
    branch.up(FIRST)
    new_name = f"{branch.place['repository']}-renamed"
    assert [branch.differs(FIRST, repository=name).replaces for name in (new_name, UNKNOWN, Unknown())] == [[]] * 3
    other = org.repo()
    taken = other.name.partition("/")[2]
    assert branch.differs(FIRST, repository=taken).replaces == ["repository"]
    ok(other("PATCH", "", {"name": f"{taken}-moved"}))
    assert branch.differs(FIRST, repository=taken).replaces == []
    assert branch.differs(FIRST, branch="other").replaces == ["branch"]
    ok(branch.repo("PATCH", "", {"name": new_name}))
    assert branch.writes_of(lambda: branch.up(FIRST, repository=new_name)) == []
    assert branch.state["repository"] == new_name


def test_files_are_removed_in_a_run_that_refreshes_first(branch):
    branch.up(FIRST, removeLast=[GATE])
    branch.refresh()
    branch.up({"empty": ""})
    branch.remove_late(GATE)
    assert branch.live() == {"empty": ""}
    branch.refresh()
    branch.destroy()
    assert branch.live() == {}


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_file_that_others_rely_on_goes_in_a_second_commit_with_all_else_that_is_unwanted(branch, interrupted):
    branch.up(FIRST, removeLast=[GATE])
    kept, stand_ins = {"empty": "changed"}, {GATE: "only the gate"}
    for _ in range(1 + interrupted):
        branch.up(kept, standIns=stand_ins)
    assert branch.live() == FIRST | kept | stand_ins | {LEAVING: ANY}
    branch.remove_late(GATE)
    assert (branch.live(), len(branch.messages())) == (kept, 3)


def test_a_file_that_is_wanted_again_after_an_interrupted_removal_is_safe_from_later_ones(branch):
    branch.up(FIRST, removeLast=[GATE])
    branch.up({"empty": ""})
    branch.up(FIRST, removeLast=[GATE, "empty"])
    branch.remove_late(GATE)
    assert branch.live() == FIRST


def test_a_late_removal_leaves_the_files_of_another_resource_to_that_ones(branch):
    other = Branch(branch.repo)
    for each, path in ((branch, "a"), (other, "b")):
        each.up({path: ""}, removeLast=[path])
        each.up({})
    branch.remove_late("a")
    assert set(branch.live()) == {"b", LEAVING}
    other.remove_late("b")
    assert branch.live() == {}


def test_a_late_removal_follows_a_rename_and_waits_out_a_read_that_lags(branch):
    branch.up(FIRST, removeLast=[GATE])
    new_name = f"{branch.place['repository']}-renamed"
    ok(branch.repo("PATCH", "", {"name": new_name}))
    branch.repo.hub.inject("lag", "GET", "/branches/", skip=1, times=2)
    branch.up({"empty": ""}, repository=new_name)
    branch.remove_late(GATE)
    assert set(branch.repo.hub.files(f"acme/{new_name}", "main")) == {"README.md", "empty"}


def test_the_outputs_repeat_no_text_and_a_text_that_is_not_known_yet_is_a_change(branch):
    branch.up(FIRST)
    assert "pull_request" not in str(branch.state)
    assert [branch.differs(FIRST | {"empty": text}).changes for text in ("", Unknown())] == [False, None]


def test_another_file_goes_at_once_and_a_late_removal_that_is_only_succeeded_writes_nothing(branch):
    branch.up(FIRST, removeLast=[GATE])
    branch.up(SECOND, removeLast=[GATE, "empty"])
    assert branch.live() == SECOND
    assert branch.writes_of(lambda: branch.remove_late(GATE)) == []


def test_a_late_removal_that_is_deleted_alone_removes_nothing(branch):
    branch.up(FIRST, removeLast=[GATE])
    branch.remove_late(GATE)
    assert branch.live() == FIRST


def test_a_refresh_takes_two_requests_and_finds_each_hand_edit(branch):
    branch.up(FIRST)
    branch.repo.hub.commit(branch.repo.name, "main", {"theirs": ""})
    before = dict(branch.state)
    assert len(branch.requests_of(branch.refresh)) == 2
    assert branch.state == before
    branch.repo.hub.commit(branch.repo.name, "main", {GATE: b"edited \xff", "empty": None})
    assert branch.refresh() == {GATE: "edited \ufffd", "bin/run.py": FIRST["bin/run.py"]}
    branch.up(FIRST)
    assert branch.live() == FIRST | {"theirs": ""}


def test_a_tree_that_github_cuts_off_is_read_folder_by_folder(branch, monkeypatch):
    branch.up(FIRST)
    monkeypatch.setattr(git_data, "MOST_ENTRIES", 1)
    assert branch.refresh() == FIRST
    branch.up(SECOND)
    assert branch.live() == SECOND


@pytest.mark.parametrize("change", ["rename", "delete"])
def test_a_branch_that_is_gone_is_named_and_a_refresh_forgets_its_files(org, change):
    repo = org.repo()
    ok(repo.create_ref("heads/release/1"))
    branch = Branch(repo, "release/1")
    branch.up(FIRST)
    renaming = ("POST", "/branches/release/1/rename", {"new_name": "other"})
    ok(repo(*renaming) if change == "rename" else repo("DELETE", "/git/refs/heads/release/1"))
    with pytest.raises(UserError, match=r"there is no branch release/1 of acme/.*pulumi up --refresh"):
        branch.up(SECOND)
    assert branch.writes_of(branch.destroy) == []
    assert branch.refresh() is None


def test_an_archived_repo_can_leave_the_stack(branch):
    branch.up(FIRST)
    ok(branch.repo("PATCH", "", {"archived": True}))
    assert branch.writes_of(branch.destroy) == []


def test_a_push_that_lands_meanwhile_is_kept(branch):
    hub = branch.repo.hub
    hub.inject("hold", "PATCH")
    with ThreadPoolExecutor() as pool:
        update = pool.submit(branch.up, FIRST)
        hub.wait_until_held()
        hub.commit(branch.repo.name, "main", {"theirs": "work"})
        hub.clear_faults(resume=True)
        update.result()
    assert (branch.live(), len(branch.messages())) == (FIRST | {"theirs": "work"}, 2)


@pytest.mark.parametrize("write", range(3))
@pytest.mark.parametrize("fault", ["error", "error_after", "rate_limit", "secondary_rate_limit"])
def test_a_failed_write_a_lost_reply_and_a_short_limit_each_end_in_one_commit(branch, waits, fault, write):
    branch.repo.hub.inject(fault, "WRITE", skip=write, seconds=30)
    branch.up(FIRST)
    assert (branch.live(), len(branch.messages()), len(waits)) == (FIRST, 1, 1)


@pytest.mark.parametrize(
    ("limit", "message", "waited"),
    [
        ({"requests": 4}, "rate limit is used up. Run this again in 60 minutes", []),
        ({"writes": 2}, "secondary rate limit.*500 .* an hour", [60, 120]),
    ],
)
def test_a_limit_that_lasts_stops_with_the_branch_untouched_and_no_traceback(branch, waits, limit, message, waited):
    branch.repo.hub.limit(**limit)
    with pytest.raises(UserError, match=message):
        branch.up(FIRST)
    assert (branch.live(), waits, sys.tracebacklimit) == ({}, waited, 0)
    branch.repo.hub.limit()
    branch.up(FIRST)
    assert len(branch.messages()) == 1


def test_a_read_that_lags_loses_no_write_and_invents_no_drift(branch):
    def lag():
        branch.repo.hub.inject("lag", "GET", "/branches/", times=3)

    branch.up(FIRST)
    branch.up(SECOND)
    lag()
    branch.up(FIRST)  # The lagging read shows exactly these files.
    lag()
    assert branch.refresh() == branch.live() == FIRST
    branch.repo.hub.commit(branch.repo.name, "main", {"theirs": ""})
    lag()
    branch.destroy()
    assert (branch.live(), len(branch.messages())) == ({"theirs": ""}, 5)


def test_a_new_branch_that_reads_do_not_show_yet_is_waited_for(org):
    repo = org.repo()
    ok(repo.create_ref("heads/new"))
    branch = Branch(repo, "new")
    org.hub.inject("lag", "GET", "/branches/", times=2)
    branch.up(FIRST)
    assert branch.live() == FIRST


def test_a_branch_that_was_forced_back_is_drift_once_the_wait_is_over(branch, waits):
    start = branch.repo.head()
    branch.up(FIRST)
    ok(branch.repo("PATCH", "/git/refs/heads/main", {"sha": start, "force": True}))
    assert (branch.refresh(), sum(waits)) == ({}, 31)
    branch.up(FIRST)
    assert branch.live() == FIRST


@pytest.mark.parametrize("classic", [False, True])
def test_a_refusal_gives_githubs_reason_and_the_way_out(branch, waits, classic):
    reviews = {"required_pull_request_reviews": {}}
    ok(branch.repo("PUT", "/branches/main/protection", CLASSIC | reviews)) if classic else branch.repo.protect(REVIEWS)
    with pytest.raises(UserError, match=r"(?s)refuses the commit to main .*through a pull request.*organization's"):
        branch.up(FIRST)
    assert waits == []


def test_an_app_without_the_workflows_permission_is_told_to_get_it(org, branch, monkeypatch):
    org.hub.create_app(3, "acme", DEPLOY | {"workflows": "read"})
    monkeypatch.setenv("GITHUB_TOKEN", org.hub.app_token(3))
    with pytest.raises(UserError, match=r"to Workflows. Grant that in the App's settings"):
        branch.up(FIRST)
