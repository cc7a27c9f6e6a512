"""A workflow's job as GitHub sends it to a runner, and the actions that it downloads."""

import io
import re
import tarfile
import uuid

import yaml

from slipway.rehearsal.actions import STAND_INS

_MAPPING, _EXPRESSION = 2, 3
# Without these switches of the service, a job has no `job.check_run_id` and loses its composite actions' annotations.
_FEATURES = ("actions_add_check_run_id_to_job_context", "RunService.FixEmbeddedIssues")


def message(steps, repository="acme/trainer", run=41, inputs=None, env=None, debug_re_run=False, secrets=None):
    github = {"repository": repository, "run_id": str(run), "run_attempt": str(1 + debug_re_run)}
    github |= {"workflow": "Push", "event_name": "push", "event": {}, "server_url": "http://127.0.0.1:1"}
    github |= {"ref": "refs/heads/main", "ref_type": "branch", "sha": "c0ffee" * 6 + "abcd"}
    contexts = {"github": github, "inputs": inputs or {}, "job": {"check_run_id": 7}, "strategy": {}, "matrix": {}}
    secrets = {"system.github.token": "dummy-github-token", **(secrets or {})}
    switches = [*_FEATURES, *(["ACTIONS_STEP_DEBUG"] if debug_re_run else [])]
    return {
        "steps": [_step(number, step) for number, step in enumerate(steps)],
        "environmentVariables": [_template(env)] if env else [],
        "contextData": {name: _context(value) for name, value in contexts.items()},
        "variables": {name: {"value": "true"} for name in switches}
        | {name: {"value": value, "isSecret": True} for name, value in secrets.items()},
    }


def _step(number, step):
    assert set(step) <= {"name", "id", "if", "run", "uses", "with", "env"}
    if "run" in step:
        reference, inputs = {"type": "script"}, {"script": step["run"]}
    elif step["uses"].startswith("./"):
        reference, inputs = {"type": "repository", "repositoryType": "self", "path": step["uses"]}, step.get("with", {})
    else:
        name, path, ref = re.fullmatch(r"([^/]+/[^/]+)/?(.*)@(.+)", step["uses"]).groups()
        reference = {"type": "repository", "repositoryType": "GitHub", "name": name, "path": path, "ref": ref}
        inputs = step.get("with", {})
    condition = step.get("if", "success()")
    return {
        "type": "action",
        "id": str(uuid.uuid4()),
        "name": step.get("id", f"__step{number}"),
        "contextName": step.get("id", f"__step{number}"),
        "condition": condition if "()" in condition else f"success() && ({condition})",
        "reference": reference,
        "inputs": _template(inputs),
        "environment": _template(step.get("env", {})),
    }


def _template(value):
    if isinstance(value, dict):
        return {"type": _MAPPING, "map": [{"key": key, "value": _template(each)} for key, each in value.items()]}
    if isinstance(value, str) and "${{" in value:
        return {"type": _EXPRESSION, "expr": re.fullmatch(r"\$\{\{(.*)\}\}", value)[1]}
    return value


def _context(value):
    if isinstance(value, dict):
        return {"t": _MAPPING, "d": [{"k": key, "v": _context(each)} for key, each in value.items()]}
    return value


def stand_ins(scripts):
    """Each third-party action's repo, by name. An action has the real one's inputs, and runs its script, or fails."""
    repos = {}
    for name, action in STAND_INS.items():
        owner, repo, *path = name.split("/")
        files = action_files(action.inputs.split(), main=scripts.get(name, f"echo {name} has no stand-in; exit 1"))
        repos.setdefault(f"{owner}/{repo}", {}).update({"/".join([*path, file]): files[file] for file in files})
    return {name: repo_archive(files) for name, files in repos.items()}


def action_files(inputs=(), **scripts):
    """To the runner this is a JavaScript action, which can have `pre` and `post`. Its `node` here is bash."""
    runs = {"using": "node20"} | {stage: f"{stage}.sh" for stage in scripts}
    manifest = {"inputs": {name: {"description": name} for name in inputs}, "runs": runs}
    return {"action.yml": yaml.safe_dump(manifest)} | {f"{stage}.sh": text for stage, text in scripts.items()}


def repo_archive(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz", compresslevel=1) as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"repo/{path}")
            entry.size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()
