"""A repo's `jobs` are refused if GitHub would not start them, or would have them cancel each other."""

import re

import pytest
import yaml

from slipway.observe.github.live import LiveRepo
from slipway.observe.github.own_jobs import check_own_jobs
from slipway.observe.report import Report
from slipway.workflows import derive_repo
from tests.doctor.helpers import stack
from tests.github.helpers import ok

pytestmark = pytest.mark.slow  # Each renders the workflows.

FOLDER = ".github/workflows"
A, B, C = (f"{FOLDER}/{name}.yml" for name in "abc")
USUAL = "${{ github.workflow }}-${{ github.ref }}"
INPUTS = {"flag": {"type": "boolean"}, "count": {"type": "number"}, "word": {"type": "string", "default": "w"}}


def workflow(on=None, jobs=None, **keys):
    on = {"workflow_call": {"inputs": INPUTS}} | (on or {})
    return yaml.safe_dump({"on": on, "jobs": jobs or {"work": {"runs-on": "ubuntu-24.04"}}, **keys}, width=999)


def cancelling(group):
    return {"group": group, "cancel-in-progress": True}


@pytest.fixture
def told(org, api):
    def told(files, jobs=None, is_new=False, **spec):
        repo = org.repo(private=spec.get("visibility") != "public")
        if files:
            org.hub.commit(repo.name, "main", files)
        key, report = repo.name.partition("/")[2], Report()
        jobs = jobs or {path[-5]: {"uses": path} for path in files}
        declared = stack(repos={key: {"jobs": jobs, **spec}})
        live = None if is_new else LiveRepo.find(api, key)
        check_own_jobs(declared, key, derive_repo(declared, key), api, live, report)
        return [
            *(f"{'.'.join(each.path)}: {each.message}" for each in report.problems),
            *map("warn {}".format, report.warnings),
        ]

    return told


@pytest.fixture
def shared(org):
    def shared(files, owner="acme", access=None, private=False):
        repo = org.repo(owner, private=private)
        org.hub.commit(repo.name, "main", files)
        if access:
            ok(repo("PUT", "/actions/permissions/access", {"access_level": access}))
        head = ok(repo("GET", "/git/ref/heads/main", who="deploy" if owner == "acme" else "owner"))
        repo.uses = f"{repo.name}/{A}@{head['object']['sha']}"
        return repo

    return shared


def assert_told(lines, *patterns):
    assert len(lines) == len(patterns), lines
    for line, pattern in zip(lines, patterns, strict=True):
        assert re.search(pattern, line), line


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"FLAG": "true", "count": "1.5", "word": "false"}, None),
        ({"flag": "${{ github.ref == 'x' }}", "count": "${{ github.event.number }}", "word": "{result}"}, None),
        ({"count": "${{ github.event.pull_request.commits }}"}, None),
        ({"wrod": "x"}, r'jobs.a.with: .* no input "wrod". Take that out of `with` \(it takes count, flag, word\)'),
        ({"flag": "yes"}, 'jobs.a.with.flag: .* is a boolean, and gets the text "yes". Give it true or false'),
        ({"flag": "1"}, "is a boolean, and gets 1"),
        ({"count": "true"}, "is a number, and gets true"),
        ({"count": "1${{ github.run_number }}"}, "is a number, and gets the text"),
        ({"count": "${{ github.run_id }}"}, "is a number, and gets the text .* on pull_request.*fromJSON"),
    ],
)
def test_an_input_must_be_one_that_the_workflow_takes(told, given, said):
    jobs = {"a": {"uses": A, "with": given, "after": "tests"}}
    assert_told(told({A: workflow()}, jobs), *filter(None, [said]))


def test_an_input_must_fit_on_every_event_and_a_required_one_must_be_given(told):
    jobs = {"a": {"uses": A, "with": {"count": "${{ github.event.number }}"}, "when": ["pr", "push"]}}
    assert_told(told({A: workflow()}, jobs), "gets nothing on push")
    required = "on: {workflow_call: {inputs: {x: {type: string, required: True, default: y}}}}"
    assert_told(told({A: required}), 'jobs.a.with: .* needs the input "x". Add that to `with`')


def test_a_secret_that_the_workflow_reads_is_to_be_declared_and_not_dropped(told):
    files = {A: workflow(env={"KEY": "${{ secrets.API_KEY }}"})}
    lines = told(files, {"a": {"uses": A, "secrets": "API_KEY"}})
    assert_told(lines, 'reads the secret "API_KEY", and does not declare it. Declare it under on.workflow_call.secrets')


def test_permissions_count_wherever_they_are_asked_for(told):
    replaced = workflow(permissions={"pages": "write"}, jobs={"work": {"permissions": {}}})
    assert_told(told({A: replaced}), 'jobs.a.permissions: .* "pages: write". Add that to `permissions`')
    assert_told(told({A: workflow(permissions="read-all")}), '"read-all". Name only the scopes that it uses, in a.yml')
    files = {A: workflow(jobs={"in": {"uses": f"./{B}"}}), B: workflow(permissions={"pages": "write"})}
    assert_told(told(files, {"a": {"uses": A}}), 'jobs.a.permissions: the job "in" of .* "pages: write"')
    granted = {"a": {"uses": A, "permissions": {"pages": "write"}}}
    assert told(files, granted) == []
    files[A] = workflow(jobs={"in": {"uses": f"./{B}", "permissions": {}}})
    assert_told(told(files, granted), "jobs.a.uses: .* Add that to `permissions`, in a.yml")


@pytest.mark.parametrize(
    ("when", "mode", "is_refused"), [("released", "read", True), ("released", "none", False), ("pr", "read", False)]
)
def test_a_job_after_a_release_cannot_ask_for_the_cache(told, when, mode, is_refused):
    files, jobs = {A: workflow(**{"cache-mode": mode})}, {"a": {"uses": A, "when": when}}
    assert_told(told(files, jobs, grants={}, release={}), *["a release may use no cache"] * is_refused)


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ({"uses": f"./{B}", "with": {"flag": True, "count": 2, "word": 3}}, None),
        ({"uses": f"./{B}", "with": {"flag": "true"}}, 'is a boolean, and gets the text "true".* in a.yml'),
        ({"uses": f"./{B}", "with": {"flag": "${{ inputs.word }}"}}, 'is a boolean, and gets the text "w"'),
        ({"uses": f"./{B}", "with": {"flag": "${{ inputs.flag }}"}}, None),
        ({"uses": f"./{C}"}, f'has the job "in", but main has no {C}'),
        ({"uses": f"./{A}"}, "is called in a loop"),
    ],
)
def test_a_call_inside_a_called_workflow_must_fit_too(told, call, said):
    files = {A: workflow(jobs={"in": call}), B: workflow()}
    assert_told(told(files, {"a": {"uses": A}}), *filter(None, [said]))


@pytest.mark.parametrize("is_new", [False, True])
def test_another_repos_workflow_is_read_at_its_commit_with_those_beside_it(told, shared, org, is_new):
    repo = shared({A: workflow(jobs={"in": {"uses": f"./{B}"}}), B: "on: push"})
    org.hub.commit(repo.name, "main", {B: workflow(), C: workflow()})

    def calling(uses):
        return told({}, {"a": {"uses": uses}}, is_new)

    assert_told(calling(repo.uses), f"{repo.name}/{B}@.* no workflow_call trigger.* in b.yml, and pin that commit")
    assert_told(calling(repo.uses.replace(A, C)), f"jobs.a.uses: {repo.name} has no {C} at")
    assert_told(calling(f"{repo.name}/{A}@{'1' * 40}"), f"has no {A} at 1111")
    assert calling(f"{repo.name}/{A}@{repo.head()}") == []
    uses = f"{repo.name}/{A}@{repo.head()}"
    ok(repo("PATCH", "", {"name": f"moved{is_new}"}))
    assert_told(calling(uses), f"follows no redirect .* say acme/moved{is_new}")


def test_a_private_workflow_must_be_shared_and_no_public_repo_can_call_it(told, shared):
    closed, opened = (shared({A: workflow()}, private=True, access=each).uses for each in ("none", "organization"))
    assert_told(told({}, {"a": {"uses": closed}}), "does not share its workflows .* under Access")
    assert told({}, {"a": {"uses": opened}}) == []
    assert_told(told({}, {"a": {"uses": opened}}, visibility="public"), "is private, and no public repo can call")


def test_a_repo_that_cannot_be_read_is_refused_only_if_it_is_known_not_to_exist(told, shared, api, monkeypatch):
    monkeypatch.setattr(api, "installation", {"repository_selection": "all"})
    hidden, seen = (shared({A: "on: push"}, "thrifty", private=each).uses for each in (True, False))
    assert_told(told({}, {"a": {"uses": hidden}}), "^warn jobs.a: these credentials cannot read thrifty/")
    assert_told(told({}, {"a": {"uses": seen}}), "^jobs.a.uses: .* no workflow_call trigger")
    absent = {"a": {"uses": f"acme/absent/{A}@{'1' * 40}"}}
    assert_told(told({}, absent), "^jobs.a.uses: there is no repo acme/absent")
    monkeypatch.setattr(api, "installation", {"repository_selection": "selected"})
    assert_told(told({}, absent), "^warn ")


@pytest.mark.parametrize("when", ["pr", "push", "daily", "released"])
def test_two_workflows_with_the_usual_group_are_refused_until_the_edit_is_made(told, when):
    files = dict.fromkeys((A, B), workflow(concurrency=cancelling(USUAL)))
    jobs = {"a": {"uses": A, "when": when}, "b": {"uses": B, "when": when}}
    [refusal] = told(files, jobs, release={})
    assert_told([refusal], f"^jobs.b.uses: {B} .* with {A} .* cancel the other .* github.workflow is the caller's name")
    old, new = re.search(r'Change "(.*)" to "(.*)" in b.yml$', refusal).groups()
    assert told(files | {B: files[B].replace(old, new)}, jobs, release={}) == []
    assert told(files, jobs | {"a": {"uses": A, "when": "push" if when == "pr" else "pr"}}, release={}) == []


@pytest.mark.parametrize(
    ("first", "second", "said"),
    [
        ("x-${{ github.event.pull_request.number || github.ref }}", "X-${{ github.ref }}", "cancel the other on push"),
        ("${{ github.head_ref || github.run_id }}", "${{ github.run_id }}", "on push"),
        ("${{ vars.A }}-${{ github.actor }}", "${{vars.A}}-${{ github.actor }}", "on pull_request"),
        ("${{ github.workflow }}-${{ github.job }}", "${{ github.workflow }}-", "on pull_request"),
        ("${{ vars.A }}", "${{ vars.B }}", None),
        ("${{ matrix.a }}", "${{ matrix.a }}", None),
        ("${{ github.ref }}", "${{ github.sha }}", None),
    ],
)
def test_groups_are_compared_as_each_event_fills_them_in(told, first, second, said):
    files = {
        path: workflow(jobs={"work": {"concurrency": cancelling(each)}}) for path, each in ((A, first), (B, second))
    }
    jobs = {path[-5]: {"uses": path, "when": ["pr", "push"]} for path in files}
    lines = told(files, jobs)
    assert any(re.search(f'^jobs.b.uses: the job "work" .*{said}', line) for line in lines) if said else lines == []


def test_a_workflow_that_is_called_twice_needs_an_input_in_its_group(told):
    jobs = {"a": {"uses": A}, "b": {"uses": A, "with": {"word": "other"}}}
    assert_told(told({A: workflow(concurrency=cancelling(USUAL))}, jobs), r"Put \$\{\{ inputs.NAME }} in that group")
    files = {A: workflow(concurrency=cancelling(USUAL + "${{ inputs.word }}"))}
    assert told(files, jobs) == []
    assert_told(told(files, jobs | {"b": {"uses": A, "with": {"word": "w"}}}), "cancel the other")


def test_two_may_take_turns_and_a_third_needs_a_queue(told):
    assert told(dict.fromkeys((A, B), workflow(concurrency="pages"))) == []
    assert_told(told(dict.fromkeys((A, B, C), workflow(concurrency="pages"))), "^jobs.c.uses: .* the one that waits")
    assert told(dict.fromkeys((A, B, C), workflow(concurrency={"group": "pages", "queue": "max"}))) == []


def test_a_group_that_a_caller_holds_is_a_deadlock(told):
    own = {A: workflow(concurrency="slipway-push-${{ github.ref }}-${{ github.sha }}")}
    assert_told(told(own, {"a": {"uses": A, "when": "push"}}), "with the pipeline push, .* deadlock")
    files = {A: workflow(concurrency=USUAL, jobs={"in": {"uses": f"./{B}"}}), B: workflow(concurrency=USUAL)}
    assert_told(told(files, {"a": {"uses": A}}), f"^jobs.a.uses: {B} .* deadlock")


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "^jobs.a.uses: .* cancel the other"),
        ({"needs": "one"}, None),
        ({"if": "github.event_name == 'push'"}, None),
        ({"if": False}, None),
        ({"if": "vars.A"}, "^warn .* only a run can tell"),
    ],
)
def test_jobs_that_never_run_at_once_may_share_a_group(told, keys, said):
    job = {"concurrency": cancelling(USUAL)}
    assert_told(told({A: workflow(jobs={"one": job, "two": job | keys})}), *filter(None, [said]))


@pytest.mark.parametrize(
    ("on", "when", "events"),
    [
        ({"pull_request": None, "workflow_dispatch": None, "schedule": []}, "pr", '"pull_request"'),
        ({"pull_request": {"types": ["closed"]}, "push": {"branches": ["main"]}}, "pr", None),
        ({"pull_request": {"branches": ["docs"]}}, "pr", None),
        ({"push": None}, "pr", '"push"'),
        ({"push": {"branches": ["main"]}, "pull_request": None}, "push", '"push"'),
        ({"push": {"tags": ["v*"]}}, "push", None),
        ({"push": {"tags": ["v*"]}}, "released", '"push"'),
        ({"schedule": [{"cron": "0 0 * * *"}]}, "daily", '"schedule"'),
    ],
)
def test_a_workflow_that_would_also_start_by_itself_is_named(told, on, when, events):
    lines = told({A: workflow(on)}, {"a": {"uses": A, "when": when}}, release={})
    assert_told(lines, *[f"^warn jobs.a: {A} on main .* runs twice. Delete {events} from its `on`$"] * bool(events))


def test_a_trigger_that_reports_a_required_check_goes_after_it_and_another_repos_is_its_own(told, shared):
    files = {A: workflow({"pull_request": None})}
    assert_told(told(files, outside_checks={"work": {}}), 'once "work" is out of outside_checks$')
    assert told({}, {"a": {"uses": shared(files).uses}}) == []
