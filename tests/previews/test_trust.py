"""What the plan job lets run, on real git history in the GitHub stand-in."""

import itertools
import subprocess
import tarfile

import pytest

from slipway.errors import UserError
from slipway.previews.merging import Checkout
from slipway.previews.planning import assign
from slipway.previews.trust import commit_approved_by
from tests.previews.infra import REPO, ok

pytestmark = pytest.mark.slow

VARIABLES = {
    "SLIPWAY_PREVIEW_PROD": '{"stack": "prod", "organization": "acme"}',
    "SLIPWAY_PREVIEW_DEV_2": '{"stack": "dev-2", "organization": "acme"}',
    "OTHER": "text",
}
_BRANCHES = itertools.count()


class Desk:
    """A contributor's clone, and the plan job's."""

    def __init__(self, hub, folder):
        self.hub, self.folder, self.archive = hub, folder / "mine", folder / "project.tar"
        self.api = hub.api(hub.user_token("dev"))
        self.job = folder / "job"
        self.branch = f"change-{next(_BRANCHES)}"
        self.url = hub.clone_url(REPO, hub.user_token("dev"))
        for clone in (self.folder, self.job):
            subprocess.run(["git", "clone", "--quiet", self.url, clone], check=True)
        # As in the job, the clone holds no credentials.
        self.git("-C", self.job, "remote", "set-url", "origin", hub.clone_url(REPO))

    def git(self, *argv):
        who = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
        return subprocess.check_output(["git", *who, *argv], cwd=self.folder, text=True).strip()

    def push(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.folder, check=True)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message=Change")
        self.git("push", "--quiet", self.url, f"HEAD:refs/heads/{self.branch}")
        return self.git("rev-parse", "HEAD")

    def open(self, script, head=None, base="main"):
        commit = self.push(script)
        pull = {"title": "Change", "head": head or self.branch, "base": base}
        self.number = ok(self.api.post(f"/repos/{REPO}/pulls", json=pull))["number"]
        return commit

    def plan(self, comment=None, by="boss", variables=VARIABLES):
        event = {"pull_request": {"number": self.number}}
        if comment:
            event = {"issue": {"number": self.number}, "comment": {"body": comment, "user": {"login": by}}}
        return assign(event, variables, Checkout(self.job), self.archive)

    def packed(self, path):
        with tarfile.open(self.archive) as tar:
            return tar.extractfile(path).read().decode()


@pytest.fixture
def desk(hub, tmp_path):
    return Desk(hub, tmp_path)


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> stacks/prod.yaml",
        "mkdir stacks/parts; echo a > stacks/parts/gpu.yml",
        "git mv stacks/prod.yaml stacks/live.yaml",
    ],
)
def test_stack_files_are_previewed_at_once(desk, script):
    commit = desk.open(script)
    plan = desk.plan()
    assert (plan.task, plan.commit) == ("preview", commit)
    assert [target.stack for target in plan.targets] == ["dev-2", "prod"]


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo more >> stacks/prod.yaml; echo more >> __main__.py", "`__main__.py` is not a stack file"),
        ("echo more >> Pulumi.yaml", "`Pulumi.yaml` is not a stack file"),
        ("echo more >> stacks/Pulumi.prod.yaml", "`stacks/Pulumi.prod.yaml` is not"),
        ("git rm -q stacks/Pulumi.prod.yaml", "`stacks/Pulumi.prod.yaml` is not"),
        ("echo a > stacks/pULUMI.dev.yml", "`stacks/pULUMI.dev.yml` is not"),
        ("echo a > stacks/yaml.py", "`stacks/yaml.py` is not"),
        ("echo a > stacks/.gitattributes", "`stacks/.gitattributes` is not"),
        ("echo a > 'stacks/a.yaml\n'", "`stacks/a.yaml\\n` is not"),
        ("ln -s /proc/self/environ stacks/env.yaml", "`stacks/env.yaml` is, or was, a symbolic link"),
        ("chmod +x stacks/prod.yaml", "`stacks/prod.yaml` is, or was, executable"),
        ("git mv stacks/prod.yaml sitecustomize.py", "`sitecustomize.py` is not"),
        ("git mv __main__.py stacks/main.yaml", "`__main__.py` is not"),
        ("git -c advice.addEmbeddedRepo=false clone -q . stacks/sub.yaml", "is, or was, a submodule"),
        ("for i in $(seq 3001); do : > stacks/$i.yaml; done; echo a > z.py", "`z.py` is not"),
    ],
)
def test_anything_else_waits(desk, script, reason):
    commit = desk.open(script)
    plan = desk.plan()
    assert (plan.task, plan.targets) == ("notice", [])
    assert reason in plan.notice
    assert f"/preview {commit}\n" in plan.notice
    assert not desk.archive.exists()


def test_a_fork_waits_even_for_a_stack_file(desk, hub):
    fork = ok(desk.api.post(f"/repos/{REPO}/forks", json={}))["full_name"]
    desk.url = hub.clone_url(fork, hub.user_token("dev"))
    commit = desk.open("echo more >> stacks/prod.yaml", head=f"dev:{desk.branch}")
    assert "It comes from a fork" in desk.plan().notice
    assert desk.plan(f"/preview {commit}").task == "preview"


def test_code_in_the_base_of_a_stacked_pull_request_waits_too(desk):
    desk.push("echo more >> __main__.py")
    base, desk.branch = desk.branch, f"{desk.branch}-on-top"
    desk.open("echo more >> stacks/prod.yaml", base=base)
    assert "`__main__.py` is not a stack file" in desk.plan().notice


def test_an_old_branch_is_previewed_by_the_code_and_on_the_stacks_of_today(desk, hub):
    desk.open("echo more >> stacks/prod.yaml")
    hub.commit(REPO, "main", {"__main__.py": "today\n", "stacks/dev-2.yaml": "new\n"})
    desk.git("-C", desk.job, "pull", "--quiet", desk.url, "main")
    assert desk.plan().task == "preview"
    assert (desk.packed("__main__.py"), desk.packed("stacks/dev-2.yaml")) == ("today\n", "new\n")
    assert desk.packed("stacks/prod.yaml").endswith("more\n")
    assert not (desk.job / "stacks/prod.yaml").read_text().endswith("more\n")


def test_a_conflict_is_said_and_not_previewed(desk, hub):
    desk.open("echo mine > stacks/both.yaml")
    hub.commit(REPO, "main", {"stacks/both.yaml": "theirs\n"})
    desk.git("-C", desk.job, "pull", "--quiet", desk.url, "main")
    plan = desk.plan()
    assert plan.targets == []
    assert "conflicts with the default branch" in plan.notice


def test_an_approval_is_an_admins_and_of_one_commit(desk):
    commit = desk.open("echo approved >> __main__.py")
    for person in ("dev", "stranger"):
        assert desk.plan(f"/preview {commit}", by=person).task == "nothing"
    assert desk.plan(f"/preview {commit[:12]}").targets == []
    assert not desk.archive.exists()

    assert desk.plan(f"/preview {commit}").task == "preview"
    assert desk.packed("__main__.py").endswith("approved\n")

    # The approval's run may start, or be run again, after the next push.
    desk.archive.unlink()
    later = desk.push("echo unread >> __main__.py")
    for plan in (desk.plan(), desk.plan(f"/preview {commit}")):
        assert plan.targets == []
        assert f"/preview {later}" in plan.notice
    assert not desk.archive.exists()


def test_a_closed_pull_request_is_left_alone(desk):
    desk.open("echo more >> stacks/prod.yaml")
    ok(desk.api.patch(f"/repos/{REPO}/pulls/{desk.number}", json={"state": "closed"}))
    assert desk.plan().task == "nothing"


@pytest.mark.parametrize("fields", ['"stack": "../x"', '"stack": "a", "region": "evil.example/#"', '"stack": "--help"'])
def test_a_variable_that_was_tampered_with_is_refused(desk, fields):
    desk.number = 1
    with pytest.raises(UserError, match="SLIPWAY_PREVIEW_A is not as a stack wrote it"):
        desk.plan(variables={"SLIPWAY_PREVIEW_A": f'{{"organization": "acme", {fields}}}'})


def test_a_drift_check_runs_only_on_the_default_branch(desk):
    def start_on(branch):
        event = {"ref": f"refs/heads/{branch}", "repository": {"default_branch": "main"}}
        return assign(event, VARIABLES, Checkout(desk.job), desk.archive)

    assert start_on("main").task == "drift"
    with pytest.raises(UserError, match="on the default branch"):
        start_on("mine")


@pytest.mark.parametrize(
    ("comment", "approves"),
    [
        ("/preview SHA", True),
        ("/preview SHA \r\nI read it.", True),
        ("> /preview SHA", False),
        ("/preview SHA?", False),
    ],
)
def test_only_the_bare_command_approves(comment, approves):
    assert (commit_approved_by(comment.replace("SHA", "a" * 40)) == "a" * 40) == approves
