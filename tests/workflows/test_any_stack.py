"""What holds for the workflows of every valid stack, tried on generated ones under every event and both owners."""

import json
import re

import pytest

from slipway.ci.plan.pipelines import has_daily_work
from slipway.ci.settings import PATH as LOCK
from slipway.controller import label
from slipway.marks import CODE_OWNERS, is_ours
from slipway.spec import Leg, library, tag_form
from slipway.spec.evaluation import evaluate
from slipway.spec.grants import STAGES
from slipway.spec.legs import with_their_sources
from slipway.spec.runs_on import runs_on
from slipway.workflows.requirements import RoleArn
from tests.workflows.dry_run import (
    OWNERS,
    PULL_REQUESTS,
    Deployed,
    failing,
    pull,
    pulls,
    taking_all_that_is_granted,
)
from tests.workflows.hub import Hub
from tests.workflows.specs import WRITTEN_OUT, corpus

pytestmark = pytest.mark.slow

RELEASES = ("release.yaml", "release-docker.yaml")
STRANGERS = ("fork", "deleted-fork", "dependabot")
LABELS = ["soak", "it's ${{ hub }}"]
SAMPLES = [
    *((owner, "some") for owner in OWNERS),
    *(pytest.param((owner, "the rest"), marks=pytest.mark.exhaustive) for owner in OWNERS),
]


def stacks_of(owner, sample):
    """Each owner has a share of its own in the quick sample."""
    stacks, first = corpus(24), OWNERS.index(owner)
    some = [0, 4, 6, *range(1 + first, WRITTEN_OUT, 4), *range(WRITTEN_OUT + first, len(stacks), 6)]
    chosen = [stack for number, stack in enumerate(stacks) if (number in some) == (sample == "some")]
    return [stack for stack in chosen if owner == "tests" or stack.repos["lib"].stages <= STAGES]


@pytest.fixture(scope="module", params=SAMPLES, ids=", ".join)
def repos(request):
    return [Deployed(stack, owner=request.param[0]) for stack in stacks_of(*request.param)]


@pytest.fixture(scope="module")
def full_repos(repos):
    """Repos whose legs need all that is declared. Under `grants`, today's legs need not."""
    return [fullest(repo) for repo in repos]


def fullest(repo):
    return taking_all_that_is_granted(repo.written) if repo.stack.repos["lib"].grants else repo


def role_of(repo, arn):
    return next(role for role in repo.needs.roles if arn == f"<{RoleArn(role.name)}>")


def due_on_a_pull_request(repo, changed, draft=False, labels=()):
    """What the manual says, written out again. The generated paths select either Python files or all others."""
    selects = {(): True, ("**.py",): changed.endswith(".py"), ("**", "!**.py"): not changed.endswith(".py")}
    due = {
        name
        for name, leg in repo.tests.items()
        if "pr" in leg.when and selects.get(leg.paths) and leg.label in (None, *labels)
        if not (draft and repo.skip_drafts and leg.costly)
    }
    return {name: leg for name, leg in repo.tests.items() if name in with_their_sources(due, repo.tests)}


def test_the_stacks_use_every_key_of_a_leg():
    used = {key for stack in corpus(24) for leg in stack.repos["lib"].tests.values() for key in leg.written}
    assert {field.alias or name for name, field in Leg.model_fields.items()} - used == {
        "workdir",
        "keep_entrypoint",
        "timeout_minutes",
    }


def test_the_stacks_cover_every_workflow_and_both_registries():
    for owner in OWNERS:
        assert (
            len({file for stack in stacks_of(owner, "some") for file in Deployed(stack, owner=owner).workflows.files})
            == 22
        )
    generated = [(stack, stack.repos["lib"]) for stack in corpus(24)[WRITTEN_OUT:]]
    assert len({(stack.staging.registry, stack.production) for stack, repo in generated if repo.images}) == 4
    assert any(not repo.images and repo.release for _, repo in generated)


def test_every_workflow_runs_clean_under_each_of_its_triggers(repos):
    for repo in repos:
        ran = {(run.file, run.event.name) for walked in repo.walks.values() for run in walked.runs}
        triggers = {(file, name) for file in repo.workflows.files for name in repo.workflows[file]["on"]}
        assert ran == {(file, name) for file, name in triggers if name != "workflow_call"}
        for occasion, walked in repo.walks.items():
            nobody_approves = "fork" in occasion and "fork-approval" not in repo.environments
            refusals = {"Approval", "Approval of optional legs", "pr-gpu gate"} if nobody_approves else set()
            if occasion.startswith("manual") and not has_daily_work(repo.repo):
                refusals = {"Plan"}  # It must name its legs.
            assert set(walked.failures) <= refusals, occasion


def test_every_required_check_is_reported_on_every_pull_request(repos):
    for repo in repos:
        for occasion in PULL_REQUESTS:
            runs = {f".github/workflows/{run.file}": run for run in repo.walks[occasion].runs}
            assert runs.keys() == {gate.path for gate in repo.needs.gates}
            for gate in repo.needs.gates:
                assert runs[gate.path].jobs[gate.check].result in ("success", "failure")


def test_each_leg_runs_when_it_says(repos):
    for repo in repos:
        tests = repo.repo.tests
        assert set(repo.walks["pr-without-docker"].legs) == set(due_on_a_pull_request(repo.repo, "lib.py"))
        assert not tests or repo.walks["on-request"].legs == sorted(tests)
        daily = [n for n, leg in tests.items() if "daily" in leg.when and not leg.cron]
        assert repo.walks["schedule"].legs == sorted(with_their_sources(daily, tests))
        staged = [leg.name for leg in repo.walks["pr"].definitions if leg.staged]
        on_images = [n for n, leg in tests.items() if "pr-docker" in leg.when and leg.on_own_image and not leg.label]
        assert sorted(staged) == sorted(n for n in with_their_sources(on_images, tests) if tests[n].on_own_image)
        released = {n for n, leg in tests.items() if "release" in leg.when and leg.required and repo.repo.release}
        assert set(repo.walks["tag"].legs) == with_their_sources(
            released | (repo.repo.all_legs.keys() - tests.keys()), repo.repo.all_legs
        )


@pytest.mark.parametrize("details", [{"draft": True}, {"labels": LABELS}], ids=["draft", "labels"])
def test_drafts_and_labels_change_only_the_legs_that_ask(repos, details):
    for repo in [repo for repo in repos if repo.repo.merge_queue]:
        walked = repo.walk(pulls(changed=("lib.py",), **details))
        assert set(walked.legs) == set(due_on_a_pull_request(repo.repo, "lib.py", **details))
        assert not walked.failures


def test_a_leg_fails_a_gate_exactly_if_it_is_required(repos):
    labelled = pulls(changed=("lib.py",), labels=LABELS)
    for repo in [repo for repo in repos if repo.repo.merge_queue]:
        for name in list(due_on_a_pull_request(repo.repo, "lib.py", labels=LABELS))[-2:]:
            walked = repo.walk(labelled, ending=failing(name))
            gates = [check for check in walked.failures if re.fullmatch(r"\S+ gate", check)]  # A leg can be named so.
            assert bool(gates) == repo.repo.tests[name].required


def test_variables_are_declared_exactly_where_they_are_read(repos):
    for repo in repos:
        read = {name for text in repo.files.values() for name in re.findall(r"\bvars\.(\w+)", text)}
        assert read == {variable.name for variable in repo.needs.variables}


def test_every_secret_is_seen_by_the_jobs_that_read_it_and_none_is_unused(repos, full_repos):
    for repo in (*repos, *full_repos):
        for occasion, walked in repo.walks.items():
            withheld = {"LEG_SECRETS", "VENDOR_TOKEN"} if occasion in STRANGERS else {"LEG_SECRETS"}
            assert {name for job in walked.started if job.key != "own" for name in job.unseen} <= withheld
    for repo in full_repos:
        used = set(re.findall(r"<secret (\w+) of ([\w-]+)>", json.dumps([job.steps for job in repo.started])))
        assert used == {(secret.name, str(secret.environment)) for secret in repo.needs.secrets}


def test_every_environment_is_declared_and_used(full_repos):
    for repo in full_repos:
        used = {job.environment for job in repo.started} - {""}
        if not any(leg.costly for leg in due_on_a_pull_request(repo.repo, "docker/Dockerfile").values()):
            used |= repo.environments.keys() & {label.APPROVAL_ENVIRONMENT}  # No event here makes such a leg due.
        assert used == repo.environments.keys()


def test_every_role_trusts_just_the_subjects_that_assume_it(full_repos):
    for repo in full_repos:
        assumed = [(role_of(repo, arn).name, job) for job in repo.started for arn in job.roles]
        assert all(job.permissions["id-token"] == "write" for _, job in assumed)
        trusted = {(role.name, subject) for role in repo.needs.roles for subject in role.subjects}
        assert {(name, f"environment:{job.environment}") for name, job in assumed} == trusted


def test_every_runner_label_asks_for_its_legs_pool(repos):
    for repo in repos:
        for job in repo.started:
            leg = job.leg and repo.repo.all_legs[job.leg.name]
            if leg and leg.pool:
                asked = label.Request(leg.pool, leg.nodes, leg.timeout_minutes, job.run.id, leg.gpus or 0)
                assert label.parse(job.runner) == asked
                limit = repo.stack.repos["lib"].pool_limits[leg.pool]
                assert leg.nodes <= limit.nodes
                assert leg.timeout_minutes <= limit.minutes
            else:
                assert job.runner == (runs_on(leg.runner) if leg and leg.runner else "ubuntu-24.04")


def test_a_leg_gets_its_text_unchanged_and_only_the_secrets_that_it_names(repos):
    for repo in repos:
        for job in [job for occasion in ("pr", "schedule", "tag") for job in repo.walks[occasion].started if job.leg]:
            leg = repo.repo.all_legs[job.leg.name]
            assert (job.leg.command, job.leg.env) == (leg.run, leg.env)
            given = dict(line.split("=", 1) for line in job.env("leg")["LEG_SECRETS"].splitlines())
            assert {name for name, value in given.items() if value} == set(leg.secrets)


def test_no_expression_and_no_users_text_is_pasted_into_a_shell_step(repos):
    for repo in repos:
        jobs = [job for file in repo.workflows.files for job in repo.workflows[file]["jobs"].values()]
        commands = [step["run"] for job in jobs for step in job.get("steps", ()) if "run" in step]
        assert not [command for command in commands if "${{" in command or "pytest" in command]
        for job in [job for job in repo.started if job.leg or job.image or job.env("lint") is not None]:
            ran = [step["env"]["COMMAND"] for step in job.steps if "$COMMAND" in step.get("run", "")]
            assert ran == list(repo.repo.setup)
            if job.env("lint") is not None:
                assert job.plan.definition("lint")["command"] == (repo.repo.quality.run or "")


def test_just_the_jobs_that_need_the_files_fetch_them_and_no_stranger_gets_the_token(repos):
    quick = [stack.repos["lib"] for stack in stacks_of("grants", "some")]
    assert any(repo.checkout.token and repo.fork_secrets for repo in quick)
    for repo in repos:
        wanted = repo.repo.checkout
        for occasion, job in [(name, job) for name, walked in repo.walks.items() for job in walked.started]:
            works = any(job.env(name) is not None for name in ("leg", "lint", "build-image", "check-packages"))
            reads_sources = works or (job.env("coverage") is not None and wanted.submodules)
            env = job.env("fetch-files") or {}
            assert (env.get("LFS") == "true") == (works and wanted.lfs)
            assert (env.get("SUBMODULES") == "true") == (reads_sources and wanted.submodules)
            assert ("VENDOR_TOKEN" in job.secrets) == bool(reads_sources and wanted.token and occasion not in STRANGERS)


def test_an_unapproved_fork_gets_no_secret_no_push_and_no_machine(repos):
    for repo in repos:
        for occasion in ("fork", "deleted-fork"):
            walked = repo.walk(occasion, approved=False)
            for job in walked.started:
                assert not any((job.secrets, job.roles, job.publishes, job.environment))
                assert job.runner in ("ubuntu-24.04", ["ubuntu-24.04-arm"], ["macos-15"], ["windows-2025"])
            due = due_on_a_pull_request(repo.repo, "docker/Dockerfile")
            if any(leg.costly and leg.required for leg in due.values()):
                assert {"pr-gpu gate", "pr-gpu-secrets gate"} & walked.failures.keys()


def test_a_fork_still_lints_tests_on_cpu_and_builds(repos):
    for repo in repos:
        walked = repo.walk("fork", approved=False)
        due = due_on_a_pull_request(repo.repo, "docker/Dockerfile")
        wait = repo.repo.legs_for_approved_forks
        hosted = {name for name, leg in due.items() if "pr" in leg.when and not (leg.costly or name in wait)}
        assert set(walked.legs) == with_their_sources(hosted, repo.repo.tests)
        assert len(walked.built) == (4 if repo.repo.images else 0)
        assert all((leg.image or leg.python) and not leg.staged for leg in walked.definitions)
        assert not {"pr-cpu gate", "pr-docker gate"} & walked.failures.keys()


def test_the_privileged_trigger_runs_only_opted_in_legs_on_the_approved_commit(repos):
    for repo in repos:
        assert any("pull_request_target:" in text for text in repo.files.values()) == repo.repo.fork_secrets
        for job in [job for job in repo.started if job.run.event.name == "pull_request_target"]:
            assert set(job.permissions.values()) <= {"read"}
            assert job.environment in ("", label.APPROVAL_ENVIRONMENT)
            if job.leg:
                assert job.secrets == {name.upper() for name in repo.repo.tests[job.leg.name].secrets}
                assert job.secrets or job.leg.handed_on or job.leg.downloads
                assert [given["ref"] for given in job.inputs("actions/checkout")] == ["head"]


def test_credentials_that_publish_are_out_of_a_pull_requests_reach_whatever_its_workflows_say(repos):
    for repo in repos:
        guarded = {name for name, environment in repo.environments.items() if environment.tags}
        for name in guarded:
            assert repo.environments[name].tags == (tag_form.pattern(repo.repo.release_tags),)
            assert set(repo.environments[name].branches) <= {*repo.repo.protected, "release/**/*"}
        for role in repo.needs.roles:
            assert "trusted" not in role.push or {s.removeprefix("environment:") for s in role.subjects} <= guarded
        for secret in repo.needs.secrets:
            assert not re.match("(TEST_)?PYPI_TOKEN|DOCKERHUB_TOKEN", secret.name) or secret.environment in guarded


def test_a_release_reads_nothing_that_a_pull_request_can_write(repos):
    for repo in repos:
        for job in [job for job in repo.started if job.run.file in RELEASES]:
            assert "side='pr'" not in json.dumps(job.steps)
            assert not any("cache" in given for given in job.inputs("actions/setup-python"))
            assert not job.inputs("actions/cache/restore")
            assert all(given["cache-binary"] is False for given in job.inputs("docker/setup-buildx-action"))
            assert not any("run-id" in given for given in job.inputs("actions/download-artifact"))
            if job.image:
                assert job.given["cache"] is (repo.stack.staging.registry == "ecr")
                account = repo.settings["images"].get("ecr_account")
                assert account == (repo.stack.aws.account if job.given["cache"] else None)
                assert not job.given["also-cache-from"]


def test_a_release_counts_no_pass_of_another_run(repos):
    for repo in [repo for repo in repos if repo.repo.release][:3]:
        repo.walk("tag", hub=(hub := Hub()))
        earlier, hub.requests = set(hub.runs), []
        assert repo.walk("tag", hub=hub).legs == repo.walks["tag"].legs
        assert {path.split("/")[3] for _, path in hub.requests} <= set(map(str, hub.runs.keys() - earlier))


def test_a_release_promotes_from_the_repository_that_its_builds_pushed_to(repos):
    for walked in [repo.walks["tag"] for repo in repos]:
        pushed_to = {job.given["repository"] for job in walked.started if job.image}
        assert {env["STAGING"] for env in walked.envs("promote")} == pushed_to


def test_only_a_production_stacks_tag_reaches_pypi(repos):
    for repo in repos:
        for occasion, walked in repo.walks.items():
            uploads = [i["repository-url"] for job in walked.started for i in job.inputs("pypa/gh-action-pypi-publish")]
            due = repo.repo.release and repo.repo.release.pypi and occasion in ("tag", "manual", "manual-on-tag")
            host = "upload.pypi.org" if occasion == "tag" and repo.stack.production else "test.pypi.org"
            assert set(uploads) <= ({f"https://{host}/legacy/"} if due else set())
            if due and (occasion == "tag" or not repo.repo.release.packages):
                assert len(uploads) == max(1, len(repo.repo.release.packages))


def test_a_stack_that_is_not_production_holds_no_way_to_publish_there(repos):
    for repo in [repo for repo in repos if not repo.stack.production]:
        assert not any(secret.name.startswith(("PYPI_TOKEN", "DOCKERHUB_TOKEN")) for secret in repo.needs.secrets)
        assert "pypi" not in repo.environments
        assert not repo.files.get(LOCK) or not repo.settings.get("production")


def test_a_copy_under_another_owner_runs_no_scheduled_or_publishing_job(repos):
    for repo in repos:
        for occasion in ("schedule", "push", "tag", "manual"):
            assert repo.walk(occasion, owner="eve").started == []
        own_pull_request = repo.walk("pr", owner="eve", payload={"pull_request": pull(repo="eve/lib")})
        assert not any(job.publishes for job in own_pull_request.started)


def test_pull_requests_cancel_superseded_runs_and_releases_never_do(repos):
    for repo in repos:
        for file in repo.workflows.files:
            workflow = repo.workflows[file]
            if workflow["on"].keys() != {"workflow_call"}:
                github = {"event": PULL_REQUESTS["pr"][0].payload, "run_attempt": "1"}
                cancels = evaluate(workflow["concurrency"].get("cancel-in-progress", False), {"github": github})
                assert cancels is file.startswith("pr-")


def test_a_deployments_own_commits_start_nothing(repos):
    for repo in repos:
        for path in repo.files:
            assert repo.walk("push", changed=(path,)).runs == []


def test_every_file_is_known_as_ours_on_a_branch_that_no_longer_declares_it(repos):
    for repo in repos:
        assert {path for path, text in repo.files.items() if not is_ours(path, text)} <= {CODE_OWNERS}


def test_every_file_comes_after_those_that_it_uses(repos):
    for repo in repos:
        written = {job.uses for job in repo.repo.jobs.values()}
        for path, text in repo.files.items():
            used = set(re.findall(r"uses: \./(\.github/\S+)", text))
            read = {LOCK, *({library.PATH} & repo.files.keys())} if "/plan@" in text else set()
            assert used | read <= written, path
            written.add(path)


def test_a_caller_from_any_stack_stays_valid_against_the_callees_of_any_other(repos):
    interfaces = {}
    for repo in repos:
        documented = {file for file in repo.workflows.files if not file.startswith("slipway-")}
        for file in documented - {"release-docker.yaml", "docs.yaml"}:
            if call := (workflow := repo.workflows[file])["on"].get("workflow_call"):
                # Only a repo that names a token for `checkout` has a secret for it.
                secrets = {name: each for name, each in call.get("secrets", {}).items() if name != "VENDOR_TOKEN"}
                # Likewise, a hosted leg checks out a fork's commit only with `fork_secrets`.
                inputs = {name: each for name, each in call["inputs"].items() if name != "approved-commit"}
                interface = (inputs, secrets), [job["permissions"] for job in workflow["jobs"].values()]
                assert interfaces.setdefault(file, interface) == interface
    assert len(interfaces) == 7
