"""The example stack is deployed by a release, updated by today's program, and then given resources of its own."""

import json
import shutil
from types import SimpleNamespace

import pytest

from slipway.rehearsal.iam import Role
from slipway.sandbox.sandbox import Sandbox
from slipway.workflows import files_of
from tests.judges import iam_allows
from tests.platform.branches import History
from tests.platform.release import pinned, recorded_state, released_program, resources_in_state, write_released_example
from tests.platform.stacks import pins_of, watched_up
from tests.sandbox.projects import CHECKOUT, QUICKLY, new_project

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["0.2.0", pytest.param("0.1.0", marks=pytest.mark.exhaustive)])
def upgrade(request, tmp_path_factory):
    box = Sandbox(new_project(tmp_path_factory.mktemp("project")))
    write_released_example(box.project, request.param)
    box.start()
    try:
        box.seed()
        with released_program(box, request.param):
            box.up(env=QUICKLY)
        before = resources_in_state(box)
        _, snapshots = watched_up(box)
        after = resources_in_state(box)

        shutil.copy(CHECKOUT / "examples/programs/dataset_bucket.py", box.project / "__main__.py")
        box.github.clear_requests()
        box.up("--refresh", env=QUICKLY)
        writes = [f"{each.method} {each.path}" for each in box.github.requests(bodies=False) if each.write]
        history = History(box.github, snapshots, "acme/trainer")
        yield SimpleNamespace(
            version=request.param,
            box=box,
            before=before,
            after=after,
            history=history,
            snapshots=snapshots,
            later_writes=writes,
        )
    finally:
        box.stop()


def test_the_recorded_state_is_what_the_release_deploys(upgrade):
    assert pinned(upgrade.before.values()) == pinned(recorded_state(upgrade.version))


def test_nothing_is_lost_moved_or_replaced(upgrade):
    def identity(resource):
        return resource and (resource.get("id"), resource.get("parent"), resource.get("created"))

    changed = [urn for urn, each in upgrade.before.items() if identity(each) != identity(upgrade.after.get(urn))]
    # Each version of the nodes' program is an object of its own, and the one before stays in the bucket.
    changed = [urn for urn in changed if not urn.endswith("::runners.node-program")]
    # This pin has moved to slipway.lock.
    assert [upgrade.before[urn]["outputs"].get("value", urn).partition("@")[0] for urn in changed] == [
        "python:3.12-slim"
    ]


@pytest.mark.parametrize("branch", ["dev", "main"])
def test_each_branch_is_protected_and_mergeable_after_every_write(upgrade, branch):
    assert upgrade.history.faults(branch) == []


def test_the_repo_keeps_its_rulesets_and_secrets(upgrade):
    first, last = upgrade.history.first, upgrade.history.last
    assert {each["id"] for each in first.rulesets} <= {each["id"] for each in last.rulesets}
    assert (last.secrets, last.environment_secrets) == (first.secrets, first.environment_secrets)


@pytest.mark.parametrize("branch", ["dev", "main"])
def test_a_branch_gets_todays_files_in_one_commit_and_never_lacks_a_workflow(upgrade, branch):
    history, wanted = upgrade.history, files_of(upgrade.box.stack, "trainer", pins_of(upgrade.box))
    assert len({repo.heads[branch] for _, repo in history.steps}) == 2
    assert ".github/bin/gate.py" in history.files(history.first, branch)
    last = history.files(history.last, branch)
    assert {path: data.decode() for path, data in last.items() if path != "README.md"} == wanted


def test_the_tools_repo_holds_the_program_before_a_branch_names_it(upgrade):
    moved = next(each for each in upgrade.snapshots if each.repos["acme/trainer"].heads != upgrade.history.first.heads)
    assert moved.repos["acme/slipway-sandbox"] == upgrade.snapshots[-1].repos["acme/slipway-sandbox"]


def test_the_next_update_with_a_refresh_writes_nothing_to_github_and_keeps_no_resource_for_each_file(upgrade):
    assert upgrade.later_writes == []
    assert [urn for urn in resources_in_state(upgrade.box) if ":RepositoryFile::" in urn] == []


def test_the_dataset_example_lets_each_pool_read_its_bucket(upgrade):
    outputs = json.loads(upgrade.box.pulumi("stack", "output", "--json").stdout)
    data = f"arn:aws:s3:::{outputs['datasets']}/train.parquet"
    assert set(outputs["runners"]["node_roles"]) == {"gpu", "efa"}
    for arn in outputs["runners"]["node_roles"].values():
        policy = Role.read(upgrade.box.aws("iam"), arn.rpartition("/")[2]).policy
        assert [iam_allows(policy, action, data) for action in ("s3:GetObject", "s3:PutObject")] == [True, False]
