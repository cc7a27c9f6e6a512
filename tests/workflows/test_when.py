"""Each condition of a leg, both firing and quiet, and the ways round a gate that conditions must not open."""

from dataclasses import replace
from functools import cache

import pytest
import yaml

from slipway.doctor.offline import check_project
from slipway.rehearsal.event import Event
from slipway.rehearsal.expressions import evaluate
from slipway.spec.problems import SpecError
from slipway.workflows import problems_of
from tests.spec.projects import HEAD, write
from tests.workflows.dry_run import EVENTS, Deployed, failing, pulls
from tests.workflows.specs import FULL, SELECTIVE, stack_of

UNIT = ["unit-3.11-1", "unit-3.11-2", "unit-3.12-1", "unit-3.12-2"]
CODE, DOCS = ("src/lib.py",), ("README.md",)
WEEKLY = replace(EVENTS["schedule"][0], payload={"schedule": "0 3 * * 0"})
GPU = {"image": "a/b:1", "pool": "gpu", "run": "pytest"}
CPU = {"python": "3.12", "run": "pytest"}


@cache
def selective():
    return Deployed(stack_of(SELECTIVE))


def small(tests, **more):
    return Deployed(stack_of({"visibility": "public", "teams": {"infra": "admin"}, "tests": tests, **more}))


def gpu_run(repo=None, ending=lambda job: "success", approved=True, **details):
    event = pulls(**{"changed": CODE} | details)
    return (repo or selective()).walk(event, only="pr-gpu.yaml", ending=ending, approved=approved)


def manual(legs, repo=None):
    event = Event("workflow_dispatch", "refs/heads/main", "tip", "ann", inputs={"legs": legs})
    return (repo or selective()).walk(event, only="daily.yaml")


def built(walked):
    return sorted(env["IMAGE"] for env in walked.envs("build_image"))


@pytest.mark.parametrize(
    ("details", "legs"),
    [
        ({}, ["gpu"]),
        ({"changed": DOCS}, []),
        ({"draft": True}, []),
        ({"action": "ready_for_review"}, ["gpu"]),
        ({"labels": ["SOAK"]}, ["gpu", "soak"]),
        ({"labels": ["soak"], "label": "soak", "changed": DOCS}, ["soak"]),
        ({"labels": ["soak"], "draft": True}, []),
        ({"labels": ["it's ${{ hub }}"]}, ["gpu", "hub"]),
        ({"base": "main"}, ["gpu"]),
        ({"base": "release/1/x"}, ["gpu", "rocm"]),
    ],
    ids=str,
)
def test_a_pull_request_starts_only_the_machines_that_are_due(details, legs):
    walked = gpu_run(**details)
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
    assert run.jobs["pr-gpu gate"].summary.splitlines() == [
        '- Not due, because the pull request does not have the label "it\'s \\${{ hub }}": `test-hub`.',
        '- Not due, because the pull request does not have the label "soak": `test-soak`.',
        "- Not due, because it runs in the merge queue: `test-rocm`.",
        "- Not due, because no changed file matches its paths: `test-gpu`.",
    ]


def test_a_skipped_leg_has_a_name_that_people_can_read():
    names = [job["name"] for job in selective().workflows["daily.yaml"]["jobs"].values()]
    assert {"unit", "gpu", "weekly, wave 2"} <= set(names)
    assert not [name for name in names if "${{" in name]
    assert "unit (unit-3.12-2) / Test" in selective().walk("pr", only="pr-cpu.yaml").checks


def test_a_draft_builds_no_image_and_its_gate_is_not_the_required_check():
    draft, ready = (selective().walk(pulls(draft=draft)[0]) for draft in (True, False))
    assert (draft.legs, built(draft)) == (UNIT, [])
    assert [name for name in draft.checks if " gate" in name] == [
        "pr-cpu gate",
        "pr-docker gate (draft)",
        "pr-gpu gate (draft)",
    ]
    assert len(built(ready)) == 4
    assert {gate.check for gate in selective().needs.gates} <= ready.checks.keys()


def test_becoming_ready_restarts_only_the_workflows_that_skipped_something():
    walked = selective().walk(pulls(action="ready_for_review", changed=CODE))
    assert [run.workflow for run in walked.runs] == ["pr-docker", "pr-gpu"]


def after_a_run(conclusion, of_the_run="failure"):
    check = {"id": 2, "conclusion": conclusion, "html_url": "https://github.com/run/2", "check_suite": {"id": 9}}
    checks = {"check_runs": [check | {"id": 1, "conclusion": "success"}, check]}
    return Deployed(selective().stack, earlier={"head/check-runs": checks, "suites/9": {"conclusion": of_the_run}})


@pytest.mark.parametrize("verdict", ["success", "failure"])
def test_an_unrelated_label_starts_no_leg_and_repeats_the_verdict(verdict):
    walked = gpu_run(after_a_run(verdict), label="bug", labels=["bug", "soak"])
    assert [job.key for job in walked.started] == ["plan", "report", "gate"]
    assert walked.checks["pr-gpu gate"] == verdict


def test_a_label_runs_the_legs_if_it_is_theirs_or_if_the_commit_has_no_verdict():
    assert gpu_run(after_a_run("success"), label="Soak", labels=["Soak"]).legs == ["gpu", "soak"]
    for verdict in ("success", "failure"):
        assert gpu_run(after_a_run(verdict, of_the_run="cancelled"), label="bug").legs == ["gpu"]
    assert gpu_run(label="bug").legs == ["gpu"]
    again = after_a_run("failure").walk(pulls(label="bug", changed=CODE), only="pr-gpu.yaml", attempt=2)
    assert again.legs == ["gpu"]


@pytest.mark.parametrize(("label", "cancels"), [("bug", False), ("SOAK", True), ("it's ${{ hub }}", True)])
def test_an_unrelated_label_leaves_the_run_in_progress_alone(label, cancels):
    cancel = selective().workflows["pr-gpu.yaml"]["concurrency"]["cancel-in-progress"]
    assert evaluate(cancel, {"github": {"event": pulls(label=label)[0].payload}}) is cancels


def test_a_new_base_with_no_queue_runs_the_queues_legs_and_a_new_title_runs_none():
    stack = small({"a": GPU | {"when": "merge-queue"}}, merge_queue=True, protect=["release/**"]).stack
    repo = Deployed(stack, earlier={"head/check-runs": {"check_runs": [{"id": 1, "conclusion": "success"}]}})
    cancel = repo.workflows["pr-gpu.yaml"]["concurrency"]["cancel-in-progress"]
    for field, legs in (("base", ["a"]), ("title", [])):
        walked = gpu_run(repo, base="release/1", edited=field)
        assert (walked.legs, walked.checks["pr-gpu gate"]) == (legs, "success")
        assert evaluate(cancel, {"github": {"event": pulls(edited=field)[0].payload}}) is bool(legs)


@pytest.mark.parametrize("other", ["dev", "release/*"])
def test_a_new_base_has_the_paths_matched_again(other):
    stack = small({"a": GPU | {"paths": "src/**"}}, protect=[other]).stack
    repo = Deployed(stack, earlier={"head/check-runs": {"check_runs": [{"id": 1, "conclusion": "success"}]}})
    assert [gpu_run(repo, base="main", edited=field).legs for field in ("base", "title")] == [["a"], []]


@pytest.mark.parametrize(
    ("leg", "more"),
    [({"when": "merge-queue"}, {"merge_queue": True, "protect": ["dev"]}), ({"paths": "src/**"}, {})],
    ids=["every branch has a queue", "one protected branch"],
)
def test_an_edit_starts_no_run_where_no_base_can_change_what_is_due(leg, more):
    assert small({"a": GPU | leg}, **more).walk(pulls(edited="base")).runs == []


def test_a_leg_that_is_not_required_fails_no_gate_and_is_not_waited_for():
    walked = gpu_run(labels=["soak"], ending=failing("soak"))
    assert list(walked.failures) == ["soak / Test"]
    assert "test-soak" not in selective().workflows["pr-gpu.yaml"]["jobs"]["gate"]["needs"]
    assert "pr-gpu gate" in gpu_run(labels=["soak"], ending=failing("gpu")).failures


def test_a_runner_leg_from_a_fork_waits_for_approval():
    repo = small({"rocm": {"runner": "rocm", **CPU}})
    refused, approved = (repo.walk("fork", approved=approved) for approved in (False, True))
    assert (refused.legs, refused.checks["pr-gpu gate"]) == ([], "failure")
    assert [job.runner for job in approved.started if job.env("run_leg")] == [["rocm"]]


def test_a_fork_needs_no_approval_when_no_required_leg_is_due():
    assert selective().walk(pulls(repo="eve/lib", changed=DOCS), approved=False).failures == {}
    optional = selective().walk(pulls(repo="eve/lib", changed=DOCS, labels=["soak"]), approved=False)
    assert (list(optional.failures), optional.legs) == (["Approval"], UNIT)


def test_failing_lint_starts_no_machine_and_lint_is_repeated_only_when_one_is_due():
    walked = gpu_run(ending=lambda job: "failure" if job.file == "code-quality.yaml" else "success")
    assert (walked.legs, walked.checks["pr-gpu gate"]) == ([], "failure")
    assert [job.key for job in gpu_run(changed=DOCS).started] == ["plan", "report", "gate"]


@pytest.mark.parametrize("occasion", ["pr-without-docker", "schedule"])
def test_a_failure_stops_every_leg_down_the_chain(occasion):
    tests = {"c": GPU | {"after": "b"}, "b": GPU | {"after": "a"}, "a": CPU | {"matrix": {"n": ["1", "2"]}}, "d": GPU}
    order = [env["LEG"] for env in small(tests).walk(occasion).envs("run_leg")]
    assert [leg for leg in order if leg != "d"][-4:] == ["a-1", "a-2", "b", "c"]
    assert set(small(tests).walk(occasion, ending=failing("a-2")).legs) == {"a-1", "a-2", "d"}


def test_a_leg_does_not_wait_for_one_that_is_not_due():
    repo = small({"a": GPU | {"paths": "docs/**"}, "b": GPU | {"after": "a"}})
    walked = gpu_run(repo)
    assert (walked.legs, walked.failures) == (["b"], {})


def test_coverage_is_combined_if_any_leg_ran():
    repo = small({"a": CPU | {"paths": "src/**"}, "b": CPU | {"paths": "docs/**"}})
    walks = [repo.walk(pulls(changed=changed)) for changed in (CODE, DOCS)]
    assert [(len(walked.envs("combine_coverage")), walked.failures) for walked in walks] == [(1, {}), (0, {})]


def test_coverage_is_told_which_legs_do_not_count():
    (env,) = small({"a": CPU, "b": CPU | {"required": False}}).walk("pr").envs("combine_coverage")
    assert env["NOT_REQUIRED"] == "b\n"


def test_a_gate_names_the_failure_before_the_jobs_that_it_stopped():
    walked = small({"a": CPU, "b": CPU | {"after": "a"}}).walk("pr", ending=failing("a"))
    assert walked.failures["pr-cpu gate"].strip().splitlines() == [
        "::error::`test-a` failed.",
        "::error::These did not start: `test-b`, `coverage`.",
    ]


def test_a_matrix_on_several_staged_images_has_a_job_named_for_each_image():
    leg = {"matrix": {"image": ["app", "extra"], "n": ["1", "2"]}, "image": "{image}", "run": "pytest {n}"}
    jobs = small({"a": leg}, images={"matrix": "m.yaml"}).workflows["daily.yaml"]["jobs"]
    needs = {id: job["needs"] for id, job in jobs.items() if id.startswith("test-")}
    assert needs == {"test-a-on-app": ["plan", "image-app"], "test-a-on-extra": ["plan", "image-extra"]}


def test_a_push_runs_what_asks_for_it_on_protected_branches_only():
    walked = selective().walk("push", only="push.yaml")
    assert walked.legs == UNIT
    assert {"code-quality.yaml", "docs.yaml"} <= {job.file for job in walked.started}
    assert selective().walk("push", ref="refs/heads/topic").runs == []
    assert "code-quality.yaml" not in {job.file for job in selective().walk("tag").started}


def test_each_schedule_runs_its_own_legs_builds_what_they_need_and_has_its_own_issue():
    daily, weekly = selective().walk("schedule"), selective().walk(WEEKLY)
    assert (daily.legs, len(built(daily))) == (["gpu", *UNIT], 4)
    assert (weekly.legs, built(weekly), weekly.failures) == (["weekly"], ["app"], {})
    assert [walked.envs("daily_issue")[0]["SCHEDULE"] for walked in (daily, weekly)] == ["", "0 3 * * 0"]
    assert selective().walk("push", only="daily.yaml").legs == daily.legs


def test_a_run_of_some_legs_also_builds_the_bases_of_their_images():
    config = (
        "[{IMAGE_NAME: base-cuda, TARGET: base, TAGS: [a/b:1]}, {IMAGE_NAME: app, TARGET: app, TAGS: [], B: a/b:1}]"
    )
    assert built(Deployed(selective().stack, config=config).walk(WEEKLY)) == ["app", "base-cuda"]


@pytest.mark.parametrize(
    ("chosen", "legs"),
    [("", ["gpu", *UNIT, "weekly"]), ("unit", UNIT), (" Weekly,unit-3.12-1 ", ["unit-3.12-1", "weekly"])],
)
def test_a_manual_daily_run_can_choose_its_legs_and_then_leaves_the_issue_alone(chosen, legs):
    walked = manual(chosen)
    assert (walked.legs, walked.failures, bool(walked.envs("daily_issue"))) == (legs, {}, not chosen)


def test_a_misspelt_choice_starts_nothing_and_lists_the_legs():
    walked = manual("gpu wekly")
    assert walked.legs == []
    assert "There is no daily leg wekly. Choose from: unit, unit-3.11-1" in walked.failures["Plan"]


def test_a_leg_waits_only_for_its_own_image():
    def ending(job):
        return "failure" if (job.env("build_image") or {}).get("IMAGE") in ("extra", "base-cuda") else "success"

    assert Deployed(stack_of(FULL)).walk("schedule", ending=ending).legs == ["unit"]


def test_a_leg_in_a_later_wave_waits_only_for_its_own_image_of_that_wave():
    images = {"matrix": "m.yaml", "after": {"app": "base", "extra": "base"}}
    walked = small({"a": {"image": "app", "run": "pytest"}}, images=images).walk(
        "schedule",
        ending=lambda job: "failure" if (job.env("build_image") or {}).get("IMAGE") == "extra" else "success",
    )
    assert (built(walked), walked.legs) == (["app", "base-cpu", "base-cuda", "extra"], ["a"])


def test_a_broken_image_config_fails_the_daily_run_but_stops_no_leg_on_an_outside_image():
    tests = {"own": {"image": "app", "run": "pytest"}, "outside": GPU}
    repo = Deployed(small(tests, images={"matrix": "m.yaml"}).stack, config="{")
    walked = repo.walk("schedule")
    assert (walked.legs, built(walked), list(walked.failures)) == (["outside"], [], ["Plan"])
    assert [manual(chosen, repo).legs for chosen in ("own", "outsid")] == [[], []]


def test_the_repos_own_job_counts_in_the_gate_and_follows_only_a_finished_release():
    def ending(job):
        return "failure" if job.file == "docs.yaml" else "success"

    assert "`job-docs` failed" in selective().walk("pr", only="pr-cpu.yaml", ending=ending).failures["pr-cpu gate"]
    *_, announce, last, _ = selective().walk("tag").started
    assert announce.key == "announce"
    assert (last.file, last.secrets) == ("docs.yaml", {"SLACK_URL"})
    assert selective().workflows["release.yaml"]["jobs"]["job-docs"]["permissions"] == {
        "contents": "read",
        "pages": "write",
    }
    for walked in (selective().walk("tag", ending=failing("gpu")), selective().walk("manual", only="release.yaml")):
        assert "docs.yaml" not in {job.file for job in walked.started}


@pytest.mark.parametrize("secret", ['{\n  "a": [\n    "b"\n  ]\n}', "base-cuda", "extra", "gpu", "true", "pytest"])
def test_a_plan_survives_the_masking_of_a_secret(secret):
    walked = Deployed(selective().stack, secret=secret).walk("pr", only="pr-docker.yaml")
    assert (walked.legs, len(built(walked)), walked.failures) == (["gpu"], 4, {})


@pytest.mark.parametrize(("secret", "file"), [("due", "pr-gpu"), ("due", "pr-docker"), ("00", "pr-docker")])
def test_a_plan_that_masking_empties_fails_the_gate(secret, file):
    walked = Deployed(selective().stack, secret=secret).walk("pr", only=f"{file}.yaml")
    assert walked.checks[f"{file} gate"] == "failure"
    assert ("`plan` gave no answer" in walked.failures[f"{file} gate"]) == (secret == "due")


def test_a_stack_without_conditions_gets_no_plan():
    repo = small({"unit": CPU, "gpu": GPU | {"when": "pr"}}, quality={})
    assert not [path for path in repo.files if "plan" in path or "push" in path]
    assert repo.workflows["pr-gpu.yaml"]["on"] == {"pull_request": {}, "merge_group": {}}
    assert list(repo.workflows["pr-cpu.yaml"]["jobs"]) == ["quality", "test-unit", "coverage", "gate"]


def test_lint_alone_gets_no_table_of_legs():
    repo = small({}, quality={"when": ["pr", "push"]})
    assert list(repo.workflows["push.yaml"]["jobs"]) == ["quality"]
    assert ".github/bin/report.py" not in repo.files


def test_legs_whose_names_would_share_an_id_both_run():
    assert small({"a.b": CPU, "a_b": CPU, "gate": CPU}).walk("pr").legs == ["a.b", "a_b", "gate"]


def limits(repo):
    return [problem.message for problem in problems_of(stack_of(repo))]


@pytest.mark.slow
def test_256_long_legs_stay_within_every_limit():
    leg = {"image": "base-cpu", "run": "pytest ${{ x }} " + "-v " * 200, "secrets": ["TOKEN"]}
    images = {"matrix": "m.yaml", "after": {"app": "base"}}
    assert limits({"images": images, "tests": {f"leg-{n}": leg for n in range(256)}}) == []


def test_very_many_legs_share_jobs_and_each_keeps_its_own_command_choice_and_order():
    tests = {f"leg-{n}": {"image": "app", "run": f"pytest {n}", "when": "daily"} for n in range(40)}
    tests["leg-1"]["after"] = "leg-0"
    repo = small(tests, images={"matrix": "m.yaml", "after": {"app": "base", "extra": "app"}})
    names = [job["name"] for id, job in repo.workflows["daily.yaml"]["jobs"].items() if id.startswith("test-")]
    assert names[:3] == ["leg-0", "leg-2 and 37 more", "leg-1"]
    ran = {env["LEG"]: env["COMMAND"] for env in manual("leg-2 leg-39", repo).envs("run_leg")}
    assert ran == {"leg-2": "pytest 2", "leg-39": "pytest 39"}


@pytest.mark.parametrize(
    ("repo", "message"),
    [
        ({"tests": {"a": CPU | {"run": "${{ " + "x" * 21_000, "when": "pr"}}}, "21,000 characters"),
        ({"tests": {"a": CPU | {"run": "${{" * 1200, "when": "pr"}}}, "21,000 characters"),
        ({"tests": {"a": CPU | {"run": "x" * 130_000, "when": "pr"}}}, "128 KiB"),
        ({"tests": {f"a{n}": CPU | {"run": "x" * 100_000, "when": "pr"} for n in range(6)}}, "500 KB"),
        ({"tests": {"a": CPU}, "jobs": {"j": {"uses": ".github/workflows/coverage.yaml"}}}, "Slipway writes"),
    ],
    ids=["expression", "escapes", "value", "file", "own-file"],
)
def test_a_workflow_that_could_not_start_is_refused(repo, message):
    (found,) = limits(repo)
    assert message in found


def test_check_reports_such_a_workflow_at_its_repos_line(tmp_path):
    stack = {"repos": {"lib": {"tests": {"a": CPU | {"run": "x" * 130_000, "when": "pr"}}}}}
    with pytest.raises(SpecError, match=r"prod.yaml:3: repos.lib: a value in the job test-a of .*pr-cpu.yaml"):
        check_project(write(tmp_path, prod=HEAD + yaml.safe_dump(stack)), None)
