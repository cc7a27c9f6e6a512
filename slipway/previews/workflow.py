"""The infrastructure repo's workflow. It names no stack, so that any number can share it."""

from pathlib import Path

from slipway.workflows import previews
from slipway.workflows.actions import checkout, run, setup_python, use
from slipway.workflows.emit import Folded, Node, Noted, Tree, dump, expr
from slipway.workflows.jobs import hosted, outputs

from .trust import COMMAND

PATH = previews.WORKFLOW

_HEADER = """\
Previews each stack on pull requests, and reports drift daily. It does nothing until a stack with a
`previews` section has been deployed. Written by: python -m slipway.previews write-workflow

Use no cache here: whatever a run saves, the default branch would restore."""
_WITH_PIP = "python -m venv .venv\n.venv/bin/pip install --quiet --requirement requirements.txt\n"
_PLAN = "fromJSON(needs.plan.outputs.plan)"
_ARCHIVE = expr("runner.temp") + "/project.tar"
_RESULTS = expr("runner.temp") + "/results"


def text_for(project: Path) -> str:
    """A clone of Slipway itself has a lock file and a Makefile in place of requirements.txt."""
    return text() if (project / "requirements.txt").exists() else text("make setup")


def text(install: str = _WITH_PIP) -> str:
    triggers: Tree = {
        "pull_request_target": None,
        "issue_comment": {"types": ["created"]},
        "schedule": [{"cron": "43 5 * * *"}],
        "workflow_dispatch": None,
    }
    why = "only the default branch may reach the secrets, and the plan job decides what runs"
    # A comment has a group of its own, or any comment would cancel a preview.
    group = f"previews-{expr('github.event.comment.id || github.event.pull_request.number || github.ref')}"
    setup = [setup_python(), run("Install Slipway", install)]
    tree: Tree = {
        "name": "previews",
        "on": Noted(triggers, f"zizmor: ignore[dangerous-triggers] {why}"),
        "permissions": {},
        "concurrency": {"group": group, "cancel-in-progress": True},
        "jobs": {"plan": _plan(setup), "preview": _preview(setup), "report": _report(setup)},
    }
    return dump(tree, _HEADER)


def _plan(setup: list[Tree]) -> Tree:
    wanted = [
        f"contains(toJSON(vars), '{previews.VARIABLE_PREFIX}')",
        "&& (github.event_name != 'issue_comment'",
        f"|| (github.event.issue.pull_request && startsWith(github.event.comment.body, '{COMMAND}')))",
    ]
    env: Tree = {"GITHUB_TOKEN": expr("github.token"), "VARIABLES": expr("toJSON(vars)"), "ARCHIVE": _ARCHIVE}
    steps = [
        checkout(history=True, name="Check out the default branch"),
        *setup,
        run("Decide what may be previewed", _command("plan"), env, id="plan"),
        _upload("Upload the files to preview", "project", _ARCHIVE, "fromJSON(steps.plan.outputs.plan).targets[0]"),
    ]
    permissions: Tree = {"contents": "read", "pull-requests": Noted("read", "to find its head commit")}
    return {
        "name": "plan",
        "if": Folded(wanted),
        **hosted(steps, permissions=permissions, outputs=outputs("plan", "plan")),
    }


def _preview(setup: list[Tree]) -> Tree:
    settings = (previews.APP_ID, previews.APP_PRIVATE_KEY, previews.PULUMI_TOKEN)
    env: Tree = {
        "TARGET": expr("toJSON(matrix.target)"),
        "TASK": expr(f"{_PLAN}.task"),
        "RESULTS": _RESULTS,
        **{setting.key: expr(f"secrets.{setting.key}") for setting in settings},
    }
    role: Tree = {"role-to-assume": expr("matrix.target.role"), "aws-region": expr("matrix.target.region")}
    steps = [
        use(
            "actions/download-artifact",
            "Download the files to preview",
            {"name": "project", "path": expr("runner.temp")},
        ),
        run("Unpack them", 'tar --extract --file "$ARCHIVE"', {"ARCHIVE": _ARCHIVE}),
        *setup,
        use("pulumi/actions", "Install Pulumi", {"pulumi-version": "^3"}),
        use("aws-actions/configure-aws-credentials", "Assume the read-only role", role, when="matrix.target.role"),
        run("Preview", _command("preview"), env),
        _upload("Upload the result", f"result-{expr('matrix.target.stack')}", _RESULTS, expr("!cancelled()")),
    ]
    more: dict[str, Node] = {
        "strategy": {"fail-fast": False, "matrix": {"target": expr(f"{_PLAN}.targets")}},
        "environment": previews.ENVIRONMENT_PREFIX + expr("matrix.target.stack"),
    }
    permissions: Tree = {"id-token": Noted("write", "to assume the read-only role")}
    return {
        "name": f"preview {expr('matrix.target.stack')}",
        "needs": ["plan"],
        "if": f"{_PLAN}.targets[0]",
        # The role's session and the App's token last an hour.
        **hosted(steps, minutes=60, permissions=permissions, **more),
    }


def _report(setup: list[Tree]) -> Tree:
    env: Tree = {"GITHUB_TOKEN": expr("github.token"), "PLAN": expr("needs.plan.outputs.plan"), "RESULTS": _RESULTS}
    results: Tree = {"pattern": "result-*", "merge-multiple": True, "path": _RESULTS}
    steps = [
        checkout(name="Check out the default branch"),
        *setup,
        use("actions/download-artifact", "Download the results", results),
        run("Write the comment, or the drift report", _command("report"), env),
    ]
    permissions: Tree = {
        "contents": "read",
        "issues": Noted("write", "to report drift"),
        "pull-requests": Noted("write", "to comment"),
    }
    due = ["!cancelled() && needs.plan.result == 'success'", f"&& {_PLAN}.task != 'nothing'"]
    return {"name": "report", "needs": ["plan", "preview"], "if": Folded(due), **hosted(steps, permissions=permissions)}


def _command(name: str) -> str:
    return f".venv/bin/python -m slipway.previews {name}"


def _upload(name: str, artifact: str, path: str, when: str) -> Tree:
    inputs: Tree = {"name": artifact, "path": path, "overwrite": True, "retention-days": 7}
    return use("actions/upload-artifact", name, inputs, when=when)
