"""`slipway import`, as an admin types it. tests/platform/test_adoption.py deploys what it prints."""

import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from nacl.encoding import Base64Encoder
from nacl.public import PublicKey, SealedBox
from typer.testing import CliRunner

from slipway.ci.settings import PATH as LOCK
from slipway.cli.app import app
from slipway.doctor.repos import check_repo
from slipway.errors import UserError
from slipway.marks import handed_over
from slipway.observe.state import StackState
from slipway.spec import load_stack
from slipway.spec.library import PATH, read_library, terms
from slipway.workflows import files_of
from tests.adoption.library import (
    DOCKER,
    IMAGES,
    OWNERS,
    TESTS,
    WORKFLOWS,
    add_tags,
    disable_workflow,
    existing_repo,
    follow_renames,
)
from tests.doctor.helpers import AWS, GITHUB, said, stack
from tests.github.helpers import CLASSIC, REVIEWS, checks, ok
from tests.github.openapi import problems
from tests.observe.test_branches import api, org

__all__ = ["api", "org"]

pytestmark = pytest.mark.slow  # Each renders the workflows.


@pytest.fixture
def run(tmp_path):
    """Returns the notes and the comments, and the entry as the stack reads it once the output is appended."""

    def run(name, status=0, edit=str, **keys):
        file = tmp_path / "stacks" / "prod.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(yaml.safe_dump({"github": GITHUB, "aws": AWS} | keys))
        done = CliRunner().invoke(app, ["import", name, "-s", "prod", "-C", str(tmp_path)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        file.write_text(file.read_text() + edit(done.stdout), "utf-8")
        stack = load_stack(tmp_path, "prod")
        [(key, entry)] = stack.repos.items()
        comments = " ".join(re.findall(r"(?m)^    # +(.*)", done.stdout))
        return SimpleNamespace(stack=stack, key=key, entry=entry, comments=comments, notes=done.stderr)

    return run


def failures(api, found):
    return re.findall("FAIL.*", said(check_repo(found.stack, found.key, api, StackState())))


def classic(repo, branch, *names, reviews=2, **more):
    required = {"strict": False, "checks": [{"context": name, "app_id": -1} for name in names]}
    rule = {
        "required_status_checks": required,
        "required_pull_request_reviews": {"required_approving_review_count": reviews},
    }
    if branch != "main":
        repo.hub.commit(repo.name, branch, {"NEWS": branch})
    ok(repo("PUT", f"/branches/{branch}/protection", CLASSIC | rule | more))


def test_the_entry_says_what_the_repo_has_and_nothing_is_written(org, api, run):
    repo = existing_repo(org, TESTS, {".github/CODEOWNERS": OWNERS})
    ok(repo("PATCH", "", {"description": 'No: "3.10" # ünï ${{ x }}', "visibility": "private"}))
    for branch in ("main", "stable", "release/1", "release/2"):
        classic(repo, branch, "tests 3.10", "yes")
    repo.protect(checks(), refs=["~ALL"], bypass="always")
    repo.hub.clear_requests()

    found = run(repo.name)

    assert [request.path for request in repo.hub.requests() if request.write] == []
    assert found.entry.model_dump(exclude_unset=True) == {
        "adopt": True,
        "pull_requests": True,
        "visibility": "private",
        "description": 'No: "3.10" # ünï ${{ x }}',
        "default_branch": "main",
        "protect": ("stable", "release/**"),
        "reviews": 2,
        "outside_checks": {"gate": {"app": 15368}, "tests 3.10": {}, "yes": {}},
        "teams": {"infra": "admin", "ml-eng": "push"},
    }
    assert "not replaced, and go on running: coverage.yaml, nightly.yml, pr-cpu.yaml." in found.comments
    assert "The patterns are guessed" in found.comments
    assert failures(api, found) == []


UNIT = """\
on: {pull_request: {}, schedule: [{cron: "0 3 * * 1"}]}
jobs:
  unit:
    runs-on: [self-hosted, gpu]
    container: acme/torch:2.8
    env: {HF_TOKEN: "${{ secrets.HF_TOKEN }}"}
    steps: [{uses: actions/checkout@v4}, {run: pytest}]
  docs: {uses: acme/shared/.github/workflows/docs.yml@v1}
"""


def test_the_draft_loads_under_the_entrys_grants_and_replaces_no_earlier_one(org, api, run, tmp_path):
    repo = existing_repo(org, {f"{WORKFLOWS}/ci.yml": UNIT})
    found = run(repo.key)
    draft = tmp_path / f"{repo.key}.slipway.yaml"
    [leg] = read_library(draft.read_bytes(), terms(found.stack, found.key)).tests.values()
    assert (leg.when, leg.runner, leg.secrets) == (("pr", "daily"), ("self-hosted", "gpu"), ("HF_TOKEN",))
    assert 'ci.yml, job "docs": left out. These credentials find no commit for it. "acme/shared/' in found.notes
    assert "gates fail" not in found.notes

    text, checkout = draft.read_text(), tmp_path / "checkout"
    (checkout / ".github").mkdir(parents=True)
    for path, contents in {PATH: text, LOCK: files_of(found.stack, found.key)[LOCK]}.items():
        (checkout / path).write_text(contents)
    for command in ("init -b main", "-c user.name=a -c user.email=a@acme.test commit --allow-empty -m First"):
        subprocess.run(["git", *command.split()], cwd=checkout, check=True, capture_output=True)
    assert re.search("unit +due", CliRunner().invoke(app, ["legs", "-C", str(checkout)]).stdout)

    draft.write_text("# Edited\n")
    assert f"{repo.key}.slipway-2.yaml" in run(repo.key).notes
    assert draft.read_text() == "# Edited\n"

    repo.hub.commit(repo.name, "main", {PATH: text})
    again = run(repo.key)
    assert (again.entry, "draft" in again.notes, failures(api, again)) == (found.entry, False, [])


def test_a_workflow_that_is_disabled_on_github_gives_no_leg(org, api, run):
    repo = existing_repo(org, {f"{WORKFLOWS}/ci.yml": UNIT})
    disable_workflow(repo, "ci.yml")
    found = run(repo.key)
    assert (found.entry.grants, "ci.yml: left out. It is disabled on GitHub." in found.notes) == (None, True)
    assert problems(each for each in repo.hub.requests() if "/actions/workflows" in each.path) == []


def test_the_entry_names_the_secrets_that_the_stack_would_replace(org, api, run):
    repo = existing_repo(org, {f"{WORKFLOWS}/ci.yml": UNIT})
    key = ok(repo("GET", "/actions/secrets/public-key"))
    sealed = SealedBox(PublicKey(key["key"].encode(), Base64Encoder)).encrypt(b"dummy", Base64Encoder).decode()
    for name in ("HF_TOKEN", "OTHER"):
        ok(repo("PUT", f"/actions/secrets/{name}", {"encrypted_value": sealed, "key_id": key["key_id"]}))
    found = run(repo.key)
    assert (found.entry.overwrite, failures(api, found)) == (("secrets/HF_TOKEN",), [])
    assert "- the secret HF_TOKEN" in found.comments
    assert re.findall("pulumi config set .*", found.notes) == [
        f"pulumi config set --secret --stack prod {repo.key}.HF_TOKEN"
    ]


def test_an_ejected_repo_gives_back_the_files_and_gates_that_were_slipways(org, api, run):
    files = files_of(stack(repos={"lib": {"grants": {}, "release": {}}}), "lib")
    repo = existing_repo(org, {path: handed_over(text) for path, text in files.items()}, {PATH: "quality: {}\n"})
    repo.protect(checks(required_status_checks=[{"context": "pr-cpu gate"}]), bypass="always")
    found = run(repo.key)
    assert set(found.entry.overwrite) == files_of(found.stack, found.key).keys() & files.keys() > {LOCK}
    assert (found.entry.outside_checks, failures(api, found)) == ({}, [])
    assert f"{WORKFLOWS}/release.yaml" in found.entry.overwrite

    repo.hub.commit(repo.name, "main", {LOCK: None})
    assert f"Or delete them: - {WORKFLOWS}/release.yaml" in run(repo.key).comments


def test_a_workflow_at_a_path_that_the_legs_need_is_renamed_and_not_overwritten(org, api, run):
    repo = existing_repo(org, {f"{WORKFLOWS}/pr-cpu.yaml": UNIT})
    found = run(repo.key, status=1)
    assert found.entry.overwrite == ()
    follow_renames(repo.hub, repo.name, found.notes)
    assert failures(api, found) == []


def test_the_entry_names_the_owner_rules_that_the_admins_would_overrule(org, api, run):
    found = run(existing_repo(org, {"CODEOWNERS": "/.github/ @acme/ml-eng\n"}).key)
    assert (found.entry.overwrite, failures(api, found)) == ((".github/CODEOWNERS",), [])
    assert "since @acme/infra will own .github/: /.github/." in found.comments


def test_a_branch_that_would_lose_a_rule_or_never_merge_keeps_its_own_protection(org, api, run):
    repo = existing_repo(org, {"CODEOWNERS": OWNERS})
    classic(repo, "main", "tests", required_linear_history=True)
    classic(repo, "strict", "tests", reviews=3)
    classic(repo, "release/1", "jenkins")
    classic(repo, "release/2", "tests")
    classic(repo, "docs", "tests")
    repo.hub.commit(repo.name, "docs", {"CODEOWNERS": "/site/ @acme/ml-eng\n"})
    found = run(repo.key)
    assert found.entry.protect == ("docs",)
    assert "differ from those of main: release/1, release/2, strict." in found.comments
    assert "also requires what no key here can: linear history." in found.comments
    assert failures(api, found) == []


def test_an_unprotected_repo_needs_no_more_approvals_than_before(org, run):
    repo = existing_repo(org, TESTS)
    found = run(f"https://github.com/{repo.name}.git")
    assert found.entry.reviews == 0
    assert "main takes direct pushes today" in found.comments


def test_a_team_that_the_stack_would_refuse_is_left_as_it_is(org, run):
    repo = existing_repo(org)
    org.hub.create_org("acme", "team", {"hidden": ["alice"], "nobody": []})
    owner = org.hub.api(org.hub.user_token("olga", ("repo", "admin:org"), owner_of="acme"))
    ok(owner.patch("/orgs/acme/teams/hidden", json={"privacy": "secret"}))
    for team in ("hidden", "nobody"):
        ok(owner.put(f"/orgs/acme/teams/{team}/repos/{repo.name}", json={"permission": "admin"}))
    found = run(repo.key)
    assert set(found.entry.teams) == {"infra", "ml-eng"}
    assert "The team hidden is left out and keeps its access" in found.comments


def test_the_image_config_replaces_a_workflow_that_only_builds_it(org, api, run):
    found = run(existing_repo(org, IMAGES, DOCKER).key)
    images = {"matrix": "docker/images.yaml", "dockerfile": "docker/Dockerfile", "context": "docker"}
    assert found.entry.images.model_dump(exclude_unset=True) == images
    assert found.entry.overwrite == tuple(DOCKER)
    assert failures(api, found) == []


def test_the_images_wait_as_a_comment_until_the_steps_that_it_lists_are_done(org, api, run):
    builder = f"{WORKFLOWS}/docker-configure-build-push.yaml"
    release = f"on: {{push: {{tags: ['v*']}}}}\njobs: {{push: {{uses: ./{builder}, with: {{old: x}}}}}}\n"
    repo = existing_repo(org, IMAGES, DOCKER, {builder: "on: workflow_call", f"{WORKFLOWS}/ship.yaml": release})
    found = run(repo.key)
    assert (found.entry.images, found.entry.overwrite, failures(api, found)) == (None, (), [])

    uncommented = run(repo.key, edit=lambda text: re.sub(r"# (images:|  \w+: )", r"\1", text))
    assert failures(api, uncommented)
    follow_renames(repo.hub, repo.name, found.comments)
    assert (uncommented.entry.images.matrix, failures(api, uncommented)) == ("docker/images.yaml", [])


def test_the_images_need_somewhere_to_be_staged(org, run):
    repo = existing_repo(org, IMAGES)
    assert "give the stack an aws section" in run(repo.key, aws=None).comments
    found = run(repo.key, aws=None, staging={"registry": "dockerhub", "name": "acme/staging"})
    assert found.entry.images
    assert "pulumi config set --secret --stack prod DOCKERHUB_STAGING_TOKEN" in found.notes


def test_what_only_a_change_on_github_can_mend_is_an_error_beside_the_entry(org, run):
    repo = existing_repo(org)
    message = {"type": "commit_message_pattern", "parameters": {"operator": "starts_with", "pattern": "feat:"}}
    repo.protect(message, name="conventional", refs=["~ALL"])
    assert f'error: repos.{repo.key}: the ruleset "conventional"' in run(repo.key, status=1).notes


def test_the_key_leaves_out_the_stacks_prefix(org, run):
    repo = existing_repo(org)
    assert run(repo.key, github=GITHUB | {"repo_prefix": "re"}).key == repo.key.removeprefix("re")
    with pytest.raises(UserError, match='start with its prefix, "dev-"'):
        run(repo.key, github=GITHUB | {"repo_prefix": "dev-"})


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "There is no acme/absent"), ("other/lib", "not of other"), ("a b", "is not a repo"), ("..", "is not")],
)
def test_a_wrong_name_is_explained(run, name, message):
    with pytest.raises(UserError, match=message):
        run(name)


def test_a_repo_that_a_stack_manages_is_not_imported_again(org, run):
    repo = existing_repo(org)
    repo.protect(REVIEWS, name="slipway/dev: reviews")
    with pytest.raises(UserError, match=f"The stack dev manages {repo.name} already"):
        run(repo.key)


@pytest.mark.parametrize(
    ("tags", "form"),
    [
        ("v0.9.0 0.13.2 0.14.0rc1 20240101 nightly-2024.10.15 docs-v9.0", "{version}"),
        ("0.9.0 release-1.0", "release-{version}"),
        ("py/v1.0 py/v1.1 js/v9.0", "py/v{version}"),
        ("0.9.0 v1.0.0 2024.10.15", None),
        ("nightly-2024.10.15 c++1.0 paper", None),
    ],
)
def test_the_form_of_release_tags_is_that_of_the_newest_release(org, run, tags, form):
    release = run(add_tags(existing_repo(org), tags).name).entry.release
    assert (release and release.tags) == form


@pytest.mark.parametrize(("name", "step"), [("release.yaml", "make"), ("publish.yml", "twine upload dist/*")])
def test_the_form_is_only_suggested_while_the_repo_has_its_own_release(org, run, name, step):
    workflow = f"on: {{push: {{tags: ['*']}}}}\njobs: {{a: {{steps: [{{run: {step}}}]}}}}\n"
    found = run(add_tags(existing_repo(org, {f"{WORKFLOWS}/{name}": workflow}), "1.0.0").name)
    assert (found.entry.release, found.entry.overwrite) == (None, ())
    assert 'tags: "{version}"' in found.comments


def test_actions_are_pinned_and_calls_that_an_update_would_take_become_jobs(org, api, run):
    theirs, usual = org.repo(private=False), "{group: '${{ github.workflow }}', cancel-in-progress: true}"
    inputs = "{workflow_call: {inputs: {sha: {type: string}}}}"
    org.hub.commit(theirs.name, "main", {f"{WORKFLOWS}/docs.yml": f"on: {inputs}\nconcurrency: {usual}\n"})
    call = {"uses": f"{theirs.name}/{WORKFLOWS}/docs.yml@main", "with": {"sha": "${{ github.sha }}"}}
    steps = [{"uses": "actions/checkout@v4"}, {"uses": f"{theirs.name}/setup@main"}, {"run": "pytest"}]
    jobs = {"again": call, "docs": call, "unit": {"runs-on": {"group": "gpu"}, "steps": steps}}
    on = {"pull_request": None, "schedule": [{"cron": "0 3 * * *"}]}
    repo = existing_repo(org, {f"{WORKFLOWS}/ci.yml": yaml.safe_dump({"on": on, "jobs": jobs})})
    found = run(repo.key)
    [(key, job)] = found.entry.jobs.items()
    assert (key, job.uses, job.with_) == ("ci-again", call["uses"].replace("main", theirs.head()), call["with"])
    assert (job.when, found.entry.daily.cron, found.entry.grants.runners) == (("pr", "daily"), ("0 3 * * *",), True)
    assert re.search('job "docs": left out. As an entry of `jobs` it would be refused: .* concurrency', found.notes)
    draft = Path(re.search(r"The draft is (\S+)\. ", found.notes)[1]).read_bytes()
    [step] = read_library(draft, terms(found.stack, found.key)).tests["unit"].before
    assert step.uses == f"{theirs.name}/setup@{theirs.head()}"
    assert failures(api, found) == []
