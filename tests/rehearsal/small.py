"""Small workflows, in a repo that is set up through the API in place of `pulumi up`."""

import base64

import yaml
from nacl.public import PublicKey, SealedBox

from slipway.rehearsal import Rehearsal
from slipway.workflows import files_of
from slipway.workflows.tools import tools_commit, tools_files
from tests.workflows.specs import stack_of

REPO = "acme/lib"
API = f"/repos/{REPO}"
MAIN = ".github/workflows/main.yaml"
CHECKOUT = {"uses": "actions/checkout@v7"}


def small_repo(start_sandbox):
    """A Rehearsal, with no engine, of a repo that has a secret, a variable and a guarded environment."""
    box = start_sandbox(
        {
            "github": {"owner": "acme", "deploy_app": 1},
            "aws": {"region": "us-west-2", "account": "123456789012"},
            "repos": {"lib": {"teams": {"infra": "admin"}}},
        }
    )

    def call(method, path, **body):
        reply = box.api.request(method, path, json=body or None).raise_for_status()
        return reply.json() if reply.content else None

    call("POST", "/orgs/acme/repos", name="lib", auto_init=True, visibility="public")
    call("PUT", f"/orgs/acme/teams/infra{API}", permission="admin")
    reviewers = [{"type": "Team", "id": call("GET", "/orgs/acme/teams/infra")["id"]}]
    policy = {"protected_branches": False, "custom_branch_policies": True}
    call("PUT", f"{API}/environments/release", deployment_branch_policy=policy, reviewers=reviewers)
    call("POST", f"{API}/environments/release/deployment-branch-policies", name="v*", type="tag")
    call("POST", f"{API}/actions/variables", name="COLOUR", value="blue")
    rehearsal = Rehearsal(box, REPO, engine=None)
    store(rehearsal, "actions", "SHARED", "shared-value")
    store(rehearsal, "environments/release", "GUARDED", "guarded-value")
    return rehearsal


def with_workflows(rehearsal, repo, own):
    """Commits the program, the managed files for these keys of a stack's repo, and the library's own files."""
    stack, box = stack_of(repo), rehearsal.box
    box.api.post("/orgs/acme/repos", json={"name": stack.tools_repo, "visibility": "public"}).raise_for_status()
    sha = box.github.commit(f"acme/{stack.tools_repo}", "main", tools_files())
    managed = {path: text.replace(tools_commit(), sha) for path, text in files_of(stack, "lib").items()}
    box.github.commit(REPO, "main", managed | own)
    return rehearsal


def store(rehearsal, place, name, value):
    key = rehearsal.box.api.get(f"{API}/{place}/secrets/public-key").json()
    sealed = SealedBox(PublicKey(base64.b64decode(key["key"]))).encrypt(value.encode())
    body = {"key_id": key["key_id"], "encrypted_value": base64.b64encode(sealed).decode()}
    rehearsal.box.api.put(f"{API}/{place}/secrets/{name}", json=body).raise_for_status()


def job(*steps, **keys):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {"runs-on": "ubuntu-24.04", "steps": steps, **keys}


def use(action, **inputs):
    return {"uses": f"{action}@v1", "with": {name.replace("_", "-"): value for name, value in inputs.items()}}


def workflow(on=("push", "pull_request", "workflow_dispatch"), **jobs):
    return yaml.safe_dump({"on": list(on) if isinstance(on, tuple) else on, "jobs": jobs}, sort_keys=False)


def install(rehearsal, files=None, **jobs):
    rehearsal.box.github.commit(REPO, "main", {MAIN: workflow(**jobs), **(files or {})})


def run(rehearsal, **jobs):
    install(rehearsal, **jobs)
    return rehearsal.dispatch("main.yaml")


def results(outcome):
    return {name.removeprefix("main: "): job.result for name, job in outcome.jobs.items()}
