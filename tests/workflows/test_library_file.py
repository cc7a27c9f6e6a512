"""What a run makes of the library's own file, with workflows that stay as they are."""

import pytest

from slipway.spec.library import PATH
from tests.workflows.dry_run import OWNERS, Deployed, failing, pulls
from tests.workflows.hub import Hub
from tests.workflows.specs import stack_of

STACK = stack_of(
    {
        "visibility": "public",
        "teams": {"infra": "admin"},
        "grants": {"pools": {"gpu": {}}, "secrets": ["HF_TOKEN"]},
        "fork_secrets": True,
        "images": {"matrix": "docker/matrix.yaml", "publish": {"daily": "nightly-{name}"}},
        "release": {"pypi": "trusted", "images": True},
    }
)
FILE = """\
tests:
  unit: {python: "3.12", run: pytest tests}
  hub:
    image: base-cuda
    run: pytest -m hub
    pool: gpu
    secrets: HF_TOKEN
"""
GATES = ["pr-cpu gate", "pr-docker gate", "pr-gpu gate", "pr-gpu-secrets gate"]
FORK = pulls(repo="eve/lib", changed=(PATH,))

MISTAKES = {
    "missing": (None, 1, "is missing"),
    "not YAML": (FILE + "    env: a: b\n", 8, "mapping values"),
    "a misspelt key": (FILE + "    timeout_minute: 5\n", 8, 'Did you mean "timeout_minutes"?'),
    "a key of the stack": (FILE + "setup: [env]\n", 8, "belongs to the stack"),
    "another pool": (FILE.replace("pool: gpu", "pool: efa"), 6, "grants.pools.efa"),
    "more nodes": (FILE + "    nodes: 2\n", 8, "grants.pools.gpu.nodes: 2"),
    "more minutes": (FILE + "    timeout_minutes: 61\n", 8, "grants.pools.gpu.minutes: 61"),
    "another secret": (FILE.replace("HF_TOKEN", "OTHER"), 7, "grants.secrets"),
    "a secret in another case": (FILE.replace("HF_TOKEN", "hf_token"), 7, "HF_TOKEN"),
    "a runner": (FILE.replace("pool: gpu", "runner: big"), 6, "grants.runners"),
    "a long command": (FILE.replace("-m hub", "x" * 130_000), 5, "128 KiB"),
}


def deployed(file=FILE, **commits):
    """`file` is in the checkout, and at `base`, `fork_point` and `head` unless those are given."""
    repo, names = Deployed(STACK, file=file), {"base": "origin/stacked", "fork_point": "fork-point", "head": "head"}
    repo.commits = {names[commit]: text for commit, text in commits.items()}
    return repo


def does_anything(walked):
    return [job.name for job in walked.started if job.key not in ("plan", "gate", "report")]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_fails_every_gate_with_its_line_and_cause_and_starts_nothing(mistake):
    file, line, cause = MISTAKES[mistake]
    walked = deployed(file).walk(FORK)
    assert not does_anything(walked)
    for gate in GATES:
        assert walked.failures[gate].startswith(f"{PATH}:{line}: ")
        assert cause in walked.failures[gate]
    for run in walked.runs:
        assert f"::error file={PATH},line={line}::{PATH}:{line}: " in run.jobs["Plan"].log


@pytest.mark.parametrize("occasion", ["queue", "push", "schedule", "tag", "manual"])
def test_a_mistake_fails_every_other_run_too_and_nothing_is_published(occasion):
    walked = deployed(FILE + "    nodes: 2\n").walk(occasion)
    assert walked.runs
    assert not does_anything(walked)
    assert all(run.jobs["Plan"].note.startswith(f"{PATH}:8: tests.hub.nodes") for run in walked.runs)
    assert occasion != "queue" or walked.failures.keys() >= set(GATES)


def test_a_pull_request_can_mend_the_file_of_its_base():
    broken = FILE + "    nodes: 2\n"
    assert deployed(base=broken, fork_point=broken).walk(pulls(changed=(PATH,))).failures == {}


def test_an_image_that_the_config_lacks_is_named_with_its_line_and_the_other_legs_run():
    walked = deployed(FILE.replace("base-cuda", "base-cudaa")).walk(pulls(changed=(PATH,)))
    message = f'{PATH}:4: tests.hub.image: "base-cudaa" is not in docker/matrix.yaml. Did you mean "base-cuda"?'
    assert (walked.legs, walked.failures["pr-gpu gate"].splitlines()[0]) == (["unit"], message)
    assert f"::error file={PATH},line=4::" in "".join(run.jobs["Plan"].log for run in walked.runs)


def test_a_changed_file_takes_effect_with_the_same_workflows():
    more = '  new: {python: "3.13", run: pytest}\nquality: {run: ruff check}\ncoverage: {floor: 70}\n'
    before, after = deployed(), deployed(FILE.replace("pytest tests", "pytest test") + more)
    assert before.files == after.files
    old, new = (repo.walk(pulls(changed=(PATH,)), only="pr-cpu.yaml") for repo in (before, after))
    assert [(leg.name, leg.command) for leg in old.definitions] == [("unit", "pytest tests")]
    assert [(leg.name, leg.command) for leg in new.definitions] == [("unit", "pytest test"), ("new", "pytest")]
    plan = new.started[-1].plan
    assert (plan.definition("lint")["command"], plan.definition("coverage")["floor"]) == ("ruff check", 70)
    assert (len(old.envs("lint")), len(new.envs("lint")), new.failures) == (0, 1, {})


def test_an_empty_file_passes_every_gate():
    walked = deployed("").walk(pulls(changed=(PATH,)))
    assert (does_anything(walked), [walked.checks[gate] for gate in GATES]) == ([], ["success"] * 4)


def with_secrets(repo):
    return repo.walk(FORK, only="pr-gpu-secrets.yaml")


def test_a_forks_legs_with_secrets_are_those_of_its_base_even_if_it_is_behind():
    newer = FILE.replace("-m hub", "-m newer")
    for head in (FILE, FILE.replace("pytest tests", "pytest test")):
        walked = with_secrets(deployed("tests: {}", base=newer, fork_point=FILE, head=head))
        assert ([leg.command for leg in walked.definitions], walked.failures) == (["pytest -m newer"], {})


@pytest.mark.parametrize(
    ("head", "place"),
    [
        (FILE.replace("-m hub", "&& env"), "3: tests.hub"),
        (FILE + "  more: {image: a/b:1, run: env, pool: gpu, secrets: HF_TOKEN}\n", "8: tests.more"),
    ],
    ids=["changes", "adds"],
)
def test_a_fork_that_adds_or_changes_a_leg_with_secrets_fails_and_is_told_why(head, place):
    walked = with_secrets(deployed(head=head))
    assert not does_anything(walked)
    assert f"{PATH}:{place}: a fork cannot add or change a leg that has secrets" in walked.failures[GATES[-1]]


@pytest.mark.parametrize("owner", OWNERS)
def test_a_job_gets_only_the_secrets_that_its_leg_names_even_if_one_name_is_part_of_another(owner):
    named = {"a": ["TOKEN"], "b": ["HF_TOKEN"], "c": ["TOKEN_2", "wandb_key"], "none": []}
    tests = {name: {"image": "a/b:1", "run": "pytest", "secrets": secrets} for name, secrets in named.items()}
    tests |= {f"gpu-{name}": leg | {"pool": "gpu"} for name, leg in tests.items()}
    walked = Deployed(stack_of({"tests": tests}), owner=owner).walk(pulls())
    assert walked.legs == sorted(tests)
    for job in walked.started:
        names = job.leg.secrets if job.leg else []
        assert job.secrets == {name.upper() for name in names}
        assert all(f'{name}="<secret {name.upper()} ' in job.env("leg")["LEG_SECRETS"] for name in names)


RELEASED = """\
quality: {}
tests:
  unit: {python: "3.12", run: pytest}
  next: {python: "3.12", run: pytest, after: unit}
  own: {image: app, run: pytest, pool: gpu}
"""


def uploads(walked):
    return [job.key for job in walked.started if job.key in ("publish", "promote", "announce")]


class Losing(Hub):
    """Lists no job of one task, as when a matrix never got it. `needs` then says success."""

    def __init__(self, task="nothing"):
        super().__init__()
        self.task = task

    def list_job(self, run, name, conclusion=None, *, kept=False):
        if f"({self.task} " not in name:
            super().list_job(run, name, conclusion, kept=kept)


@pytest.mark.parametrize(
    ("task", "published"),
    [("quality-3.12", []), ("unit", []), ("next", []), ("extra", ["publish"]), ("own", ["publish"])],
)
def test_a_release_publishes_nothing_that_rests_on_a_task_with_no_result_though_no_job_failed(task, published):
    walked = deployed(RELEASED).walk("tag", hub=Losing(task))
    (message,) = walked.failures.values()
    assert (uploads(walked), f"These are due, and did not run: `{task}`" in message) == (published, True)


@pytest.mark.parametrize(("lost", "published"), [("nothing", ["publish", "promote", "announce"]), ("next", [])])
def test_after_a_re_run_of_the_build_a_release_counts_no_leg_of_the_earlier_attempt(lost, published):
    repo, hub = deployed(RELEASED), Losing()
    (run,) = repo.walk("tag", hub=hub, ending=lambda job: "failure" if job.key == "publish" else "success").runs
    del run.jobs["Build"]
    hub.task = lost
    walked = repo.rerun(hub, run)
    assert ({"unit", "next"} <= set(walked.legs), uploads(walked)) == (True, published)


def test_a_re_run_of_a_failed_leg_lets_the_release_finish_with_the_other_legs_results():
    repo, hub = deployed(RELEASED), Hub()
    (run,) = repo.walk("tag", hub=hub, ending=failing("next")).runs
    walked = repo.rerun(hub, run)
    assert (walked.legs, uploads(walked)) == (["next", "own"], ["publish", "promote", "announce"])
