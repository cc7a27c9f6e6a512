"""Each condition of a leg, both firing and quiet, and the ways round a gate that conditions must not open."""

from dataclasses import replace
from functools import cache

import pytest

from slipway.rehearsal.event import Event
from slipway.spec.evaluation import evaluate
from tests.workflows.dry_run import EVENTS, OWNERS, Deployed, failing, pulls
from tests.workflows.hub import Hub
from tests.workflows.specs import FULL, SELECTIVE, stack_of

UNIT = ["unit-3.11-1", "unit-3.11-2", "unit-3.12-1", "unit-3.12-2"]
CODE, DOCS = ("src/lib.py",), ("README.md",)
WEEKLY = replace(EVENTS["schedule"][0], payload={"schedule": "0 3 * * 0"})
GPU = {"image": "a/b:1", "pool": "gpu", "run": "pytest"}
CPU = {"python": "3.12", "run": "pytest"}


@cache
def selective(owner="tests"):
    return Deployed(stack_of(SELECTIVE), owner=owner)


def small(tests, **more):
    return Deployed(stack_of({"visibility": "public", "teams": {"infra": "admin"}, "tests": tests, **more}))


def gpu_run(repo=None, ending=lambda job: "success", approved=True, hub=None, **details):
    event = pulls(**{"changed": CODE} | details)
    return (repo or selective()).walk(event, only="pr-gpu.yaml", ending=ending, approved=approved, hub=hub)


def manual(legs, repo=None):
    event = Event("workflow_dispatch", "refs/heads/main", "tip", "ann", inputs={"legs": legs})
    return (repo or selective()).walk(event, only="daily.yaml")


@pytest.mark.parametrize(
    ("details", "legs"),
    [
        ({}, ["gpu"]),
        ({"changed": DOCS}, []),
        ({"draft": True}, []),
        ({"action": "ready_for_review"}, ["gpu"]),
        ({"labels": ["SOAK"]}, ["gpu", "soak"]),
        ({"labels": ["soak"], "action": "labeled", "changed": DOCS}, ["soak"]),
        ({"labels": ["soak"], "draft": True}, []),
        ({"labels": ["it's ${{ hub }}"]}, ["gpu", "hub"]),
        ({"base": "main"}, ["gpu"]),
        ({"base": "release/1/x"}, ["gpu", "rocm"]),
    ],
    ids=str,
)
@pytest.mark.parametrize("owner", OWNERS)
def test_a_pull_request_starts_only_the_machines_that_are_due(owner, details, legs):
    walked = gpu_run(selective(owner), **details)
    assert (walked.legs, walked.failures) == (legs, {})


def test_the_merge_queue_runs_its_own_legs_and_none_that_wait_for_a_label():
    assert selective().walk("queue", only="pr-gpu.yaml", changed=CODE).legs == ["gpu", "rocm"]
    assert selective().walk("queue", only="pr-gpu.yaml", changed=DOCS).legs == ["rocm"]


def test_a_leg_for_the_queue_and_a_label_cannot_be_avoided_where_there_is_no_queue():
    repo = small({"a": GPU | {"when": ["pr", "merge-queue"], "label": "a"}}, merge_queue=True, protect=["release/**"])
    walks = [gpu_run(repo, base="main"), gpu_run(repo, base="release/1"), repo.walk("queue")]
    assert [walked.legs for walked in walks] == [[], ["a"], ["a"]]


def test_the_gate_says_why_each_leg_was_not_due():
    (run,) = gpu_run(changed=DOCS).runs
    assert sorted(run.jobs["pr-gpu gate"].summary.splitlines()) == [
        "- Not due, because it runs in the merge queue: `rocm`.",
        "- Not due, because no changed file matches its paths: `gpu`.",
        '- Not due, because the pull request does not have the label "it\'s \\${{ hub }}": `hub`.',
        '- Not due, because the pull request does not have the label "soak": `soak`.',
    ]


def test_every_job_has_a_name_that_people_can_read_and_a_leg_has_one_job():
    checks = selective().walk("schedule").checks
    assert not [name for name in checks if "${{" in name]
    assert [name.rpartition(" / ")[2] for name in checks if "unit-3.12-2" in name] == ["unit-3.12-2"]


def test_a_draft_builds_no_image_and_its_gate_is_not_the_required_check():
    both = (*CODE, "docker/Dockerfile")
    draft, ready = (selective().walk(pulls(draft=draft, changed=both)[0]) for draft in (True, False))
    assert (draft.legs, draft.built) == (UNIT, [])
    assert [name for name in draft.checks if " gate" in name] == [
        "pr-cpu gate",
        "pr-docker gate (draft)",
        "pr-gpu gate (draft)",
    ]
    assert len(ready.built) == 4
    assert {gate.check for gate in selective().needs.gates} <= ready.checks.keys()


def test_becoming_ready_restarts_only_the_workflows_that_skipped_something():
    walked = selective().walk(pulls(action="ready_for_review", changed=CODE))
    assert [run.workflow for run in walked.runs] == ["pr-docker", "pr-gpu"]


@pytest.mark.parametrize(("failed", "verdict"), [((), "success"), (("gpu",), "failure")])
def test_an_unrelated_label_starts_no_leg_and_the_gate_stays_as_it_was(failed, verdict):
    gpu_run(hub=(hub := Hub()), ending=failing(*failed))
    walked = gpu_run(hub=hub, action="labeled", labels=["bug"])
    assert ([job.key for job in walked.started], walked.checks["pr-gpu gate"]) == (["plan", "gate"], verdict)


def test_a_label_runs_its_own_leg_and_those_that_have_no_result_on_the_commit():
    gpu_run(hub=(hub := Hub()))
    assert gpu_run(hub=hub, action="labeled", labels=["Soak"]).legs == ["soak"]
    gpu_run(hub=(hub := Hub()), ending=failing("gpu", result="cancelled"))
    assert gpu_run(hub=hub, action="labeled", labels=["bug"]).legs == ["gpu"]
    assert gpu_run(action="labeled", labels=["bug"]).legs == ["gpu"]


@pytest.mark.parametrize("action", ["labeled", "unlabeled", "edited", "synchronize"])
def test_only_a_push_cancels_the_run_in_progress(action):
    cancel = selective().workflows["pr-gpu.yaml"]["concurrency"]["cancel-in-progress"]
    github = {"event": pulls(action)[0].payload, "run_attempt": "1"}
    assert evaluate(cancel, {"github": github}) is (action == "synchronize")


def test_a_new_base_with_no_queue_runs_the_queues_legs_and_a_new_title_runs_none():
    repo, hub = small({"a": GPU | {"when": "merge-queue"}}, merge_queue=True, protect=["release/**"]), Hub()
    walks = [gpu_run(repo, hub=hub, action="edited", base=base) for base in ("main", "release/1", "release/1")]
    assert [(walked.legs, walked.failures) for walked in walks] == [([], {}), (["a"], {}), ([], {})]


@pytest.mark.parametrize("other", ["dev", "release/*"])
def test_a_new_base_has_the_paths_matched_again(other):
    repo, hub = small({"a": GPU | {"paths": "src/**"}}, protect=[other]), Hub()
    assert gpu_run(repo, hub=hub, base=other.replace("*", "1"), changed=DOCS).legs == []
    assert [gpu_run(repo, hub=hub, action="edited", base="main").legs for _ in ("base", "title")] == [["a"], []]


def test_a_leg_that_is_not_required_fails_no_gate_and_is_not_waited_for():
    walked = gpu_run(labels=["soak"], ending=failing("soak"))
    (failed,) = walked.failures
    assert (failed.partition(" / ")[0], failed.rpartition(" / ")[2]) == ("Optional legs", "soak")
    assert not {"optional", "later"} & set(selective().workflows["pr-gpu.yaml"]["jobs"]["gate"]["needs"])
    assert "pr-gpu gate" in gpu_run(labels=["soak"], ending=failing("gpu")).failures


def test_a_runner_leg_from_a_fork_waits_for_approval():
    repo = small({"rocm": {"runner": "rocm", **CPU}})
    refused, approved = (repo.walk("fork", approved=approved) for approved in (False, True))
    assert (refused.legs, refused.checks["pr-gpu gate"]) == ([], "failure")
    assert [job.runner for job in approved.started if job.leg] == [["rocm"]]


def test_a_fork_needs_no_approval_when_no_required_leg_is_due():
    assert selective().walk(pulls(repo="eve/lib", changed=DOCS), approved=False).failures == {}
    optional = selective().walk(pulls(repo="eve/lib", changed=DOCS, labels=["soak"]), approved=False)
    assert (list(optional.failures), optional.legs) == (["Approval of optional legs"], UNIT)


def test_failing_lint_starts_no_machine_and_lint_is_repeated_only_when_one_is_due():
    walked = gpu_run(ending=lambda job: "failure" if job.file == "code-quality.yaml" else "success")
    assert (walked.legs, walked.checks["pr-gpu gate"]) == ([], "failure")
    assert [job.key for job in gpu_run(changed=DOCS).started] == ["plan", "gate"]


@pytest.mark.parametrize("occasion", ["pr-without-docker", "schedule"])
def test_a_failure_stops_every_leg_down_the_chain(occasion):
    tests = {"c": GPU | {"after": "b"}, "b": GPU | {"after": "a"}, "a": CPU | {"matrix": {"n": ["1", "2"]}}, "d": GPU}
    order = [leg.name for leg in small(tests).walk(occasion).definitions]
    assert [leg for leg in order if leg != "d"][-4:] == ["a-1", "a-2", "b", "c"]
    assert set(small(tests).walk(occasion, ending=failing("a-2")).legs) == {"a-1", "a-2", "d"}


def test_a_leg_does_not_wait_for_one_that_is_not_due():
    repo = small({"a": GPU | {"paths": "docs/**"}, "b": GPU | {"after": "a"}})
    walked = gpu_run(repo)
    assert (walked.legs, walked.failures) == (["b"], {})


def test_coverage_is_combined_if_any_leg_ran():
    repo = small({"a": CPU | {"paths": "src/**"}, "b": CPU | {"paths": "docs/**"}})
    walks = [repo.walk(pulls(changed=changed)) for changed in (CODE, DOCS)]
    assert [(len(walked.envs("coverage")), walked.failures) for walked in walks] == [(1, {}), (0, {})]


def test_coverage_is_told_which_legs_count():
    walked = small({"a": CPU, "b": CPU | {"required": False}}, coverage={"floor": 80}).walk("pr")
    (job,) = [job for job in walked.started if job.env("coverage")]
    assert job.plan.definition("coverage") == {"floor": 80, "legs": ["a"]}


def test_a_gate_names_the_failure_before_the_jobs_that_it_stopped():
    walked = small({"a": CPU, "b": CPU | {"after": "a"}}).walk("pr", ending=failing("a"))
    assert walked.failures["pr-cpu gate"].strip().splitlines() == [
        "`a` failed: https://github.com/55/1 .",
        "These did not start: `b`, `coverage`.",
    ]


def test_each_leg_of_a_matrix_on_several_staged_images_waits_for_its_own():
    leg = {"matrix": {"image": ["app", "extra"], "n": ["1", "2"]}, "image": "{image}", "run": "pytest {n}"}
    walked = small({"a": leg}, images={"matrix": "m.yaml"}).walk("schedule", ending=failing("extra"))
    assert walked.legs == ["a-app-1", "a-app-2"]


def test_a_push_runs_what_asks_for_it_on_protected_branches_only():
    walked = selective().walk("push", only="push.yaml")
    assert walked.legs == UNIT
    assert {"code-quality.yaml", "docs.yaml"} <= {job.file for job in walked.started}
    assert selective().walk("push", ref="refs/heads/topic").runs == []
    assert "code-quality.yaml" not in {job.file for job in selective().walk("tag").started}


def test_each_schedule_runs_its_own_legs_builds_what_they_need_and_has_its_own_issue():
    daily, weekly = selective().walk("schedule"), selective().walk(WEEKLY)
    assert (daily.legs, len(daily.built)) == (["gpu", *UNIT], 4)
    assert (weekly.legs, weekly.built, weekly.failures) == (["weekly"], ["app"], {})
    assert [walked.envs("daily-issue")[0]["SCHEDULE"] for walked in (daily, weekly)] == ["", "0 3 * * 0"]
    assert selective().walk("push", only="daily.yaml").legs == daily.legs


def test_a_run_of_some_legs_also_builds_the_bases_of_their_images():
    config = (
        "[{IMAGE_NAME: base-cuda, TARGET: base, TAGS: [a/b:1]}, {IMAGE_NAME: app, TARGET: app, TAGS: [], B: a/b:1}]"
    )
    assert Deployed(selective().stack, config=config).walk(WEEKLY).built == ["app", "base-cuda"]


@pytest.mark.parametrize(
    ("chosen", "legs"),
    [("", ["gpu", *UNIT, "weekly"]), ("unit", UNIT), (" Weekly,unit-3.12-1 ", ["unit-3.12-1", "weekly"])],
)
def test_a_manual_daily_run_can_choose_its_legs_and_then_leaves_the_issue_alone(chosen, legs):
    walked = manual(chosen)
    assert (walked.legs, walked.failures, bool(walked.envs("daily-issue"))) == (legs, {}, not chosen)


def test_a_misspelt_choice_starts_nothing_and_lists_the_legs():
    walked = manual("gpu wekly")
    assert walked.legs == []
    assert 'no leg wekly. Did you mean "weekly"? Choose from: unit, unit-3.11-1' in walked.failures["Plan"]


def test_a_leg_waits_only_for_its_own_image():
    assert Deployed(stack_of(FULL)).walk("schedule", ending=failing("extra", "base-cuda")).legs == ["unit"]


def test_a_leg_in_a_later_wave_waits_only_for_its_own_image_of_that_wave():
    images = {"matrix": "m.yaml", "after": {"app": "base", "extra": "base"}}
    walked = small({"a": {"image": "app", "run": "pytest"}}, images=images).walk("schedule", ending=failing("extra"))
    assert (walked.built, walked.legs) == (["app", "base-cpu", "base-cuda", "extra"], ["a"])


def test_a_broken_image_config_fails_the_daily_run_but_stops_no_leg_on_an_outside_image():
    tests = {"own": {"image": "app", "run": "pytest"}, "outside": GPU}
    repo = Deployed(small(tests, images={"matrix": "m.yaml"}).stack, config="{")
    walked = repo.walk("schedule")
    assert (walked.legs, walked.built, list(walked.failures)) == (["outside"], [], ["Plan"])
    assert [manual(chosen, repo).legs for chosen in ("own", "outsid")] == [[], []]


def test_the_repos_own_job_counts_in_the_gate_and_follows_only_a_finished_release():
    def ending(job):
        return "failure" if job.file == "docs.yaml" else "success"

    assert "`docs` failed" in selective().walk("pr", only="pr-cpu.yaml", ending=ending).failures["pr-cpu gate"]
    *_, announce, last, _ = selective().walk("tag").started
    assert announce.key == "announce"
    assert (last.file, last.secrets) == ("docs.yaml", {"SLACK_URL"})
    assert selective().workflows["release.yaml"]["jobs"]["job-1"]["permissions"] == {
        "contents": "read",
        "pages": "write",
    }
    for walked in (selective().walk("tag", ending=failing("gpu")), selective().walk("manual", only="release.yaml")):
        assert "docs.yaml" not in {job.file for job in walked.started}


@pytest.mark.parametrize(
    "secret", ['{\n  "a": [\n    "b"\n  ]\n}', "base-cuda", "extra", "gpu", "true", "pytest", "due"]
)
def test_a_plan_survives_the_masking_of_a_secret(secret):
    walked = Deployed(selective().stack, secret=secret).walk("pr", only="pr-docker.yaml")
    assert (walked.legs, len(walked.built), walked.failures) == (["gpu"], 4, {})


@pytest.mark.parametrize("file", ["pr-gpu", "pr-docker"])
def test_a_plan_that_masking_empties_fails_the_gate(file):
    walked = Deployed(selective().stack, secret="u00").walk(pulls(changed=CODE), only=f"{file}.yaml")
    assert "`plan` gave no answer" in walked.failures[f"{file} gate"]


@pytest.mark.parametrize(("secret", "draft"), [("job-1", False), ("draft", True)])
def test_a_secret_that_hides_only_what_else_is_due_fails_the_gate_too(secret, draft):
    file = "pr-gpu" if draft else "pr-cpu"
    walked = Deployed(selective().stack, secret=secret).walk(pulls(changed=CODE, draft=draft), only=f"{file}.yaml")
    assert "These are due, and did not run" in walked.failures[f"{file} gate"]


def test_lint_alone_gets_no_table_of_legs():
    walked = small({}, quality={"when": ["pr", "push"]}).walk("push")
    assert [job.file for job in walked.started] == ["push.yaml", "code-quality.yaml"]


def test_legs_whose_names_would_share_an_id_both_run():
    assert small({"a.b": CPU, "a_b": CPU, "gate": CPU}).walk("pr").legs == ["a.b", "a_b", "gate"]


def test_each_of_very_many_legs_keeps_its_own_command_choice_and_order():
    tests = {f"leg-{n}": {"image": "app", "run": f"pytest {n}", "when": "daily"} for n in range(40)}
    tests["leg-2"]["after"] = "leg-39"
    repo = small(tests, images={"matrix": "m.yaml", "after": {"app": "base", "extra": "app"}})
    ran = [(leg.name, leg.command) for leg in manual("leg-2 leg-39", repo).definitions]
    assert ran == [("leg-39", "pytest 39"), ("leg-2", "pytest 2")]
