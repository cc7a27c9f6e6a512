"""`python -m slipway.previews COMMAND`: one command for each job of the workflow, and one that writes its file."""

import json
import os
import sys
from pathlib import Path

from slipway.errors import UserError
from slipway.workflows.previews import Target

from . import workflow
from .merging import Checkout
from .planning import Assignment, assign
from .publishing import publish
from .running import run_preview


def plan() -> None:
    event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
    made = assign(event, json.loads(os.environ["VARIABLES"]), Checkout(Path.cwd()), Path(os.environ["ARCHIVE"]))
    print(made.notice if made.task == "nothing" else f"Task: {made.task} {made.commit}")
    _append("GITHUB_OUTPUT", f"plan={made.model_dump_json()}")


def preview() -> None:
    target = Target.model_validate_json(os.environ["TARGET"])
    result = run_preview(Path.cwd(), target, drift=os.environ["TASK"] == "drift")
    folder = Path(os.environ["RESULTS"])
    folder.mkdir(exist_ok=True)
    (folder / f"{target.stack}.json").write_text(result.model_dump_json(), "utf-8")
    if result.errors:
        raise UserError(f"The preview of {target.stack} failed. The run's summary has the errors.")


def report() -> None:
    run_url = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)
    summary = publish(Assignment.model_validate_json(os.environ["PLAN"]), Path(os.environ["RESULTS"]), run_url)
    _append("GITHUB_STEP_SUMMARY", summary)


def write_workflow() -> None:
    project = Path.cwd()
    if not (project / "Pulumi.yaml").exists():
        raise UserError(f"{project} has no Pulumi.yaml. Run this in the root of the infrastructure repo")
    (project / workflow.PATH).parent.mkdir(parents=True, exist_ok=True)
    (project / workflow.PATH).write_text(workflow.text_for(project), "utf-8", newline="\n")
    print(f"Wrote {workflow.PATH}. Commit it to the default branch.")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")


COMMANDS = {"plan": plan, "preview": preview, "report": report, "write-workflow": write_workflow}

if __name__ == "__main__":
    if len(sys.argv) != 2 or sys.argv[1] not in COMMANDS:
        print(f"usage: python -m slipway.previews {'|'.join(COMMANDS)}", file=sys.stderr)
        sys.exit(2)
    try:
        COMMANDS[sys.argv[1]]()
    except UserError as error:
        sys.exit(str(error))
