"""`slipway rehearse`."""

import shlex
import signal
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from slipway.errors import UserError

from .options import Project
from .sandbox import needs_sandbox_extra


class Trigger(StrEnum):
    PR = "pr"
    PUSH = "push"
    DAILY = "daily"
    TAG = "tag"
    MANUAL = "manual"


def rehearse(
    event: Annotated[Trigger, typer.Argument(metavar="EVENT", help="What happens in the repo.")],
    project: Project = Path(),
    repo: Annotated[
        str | None, typer.Option(metavar="NAME", help="Which repo, if the stack has several or it was ejected.")
    ] = None,
    checkout: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Use this git work tree as the repo's code."),
    ] = None,
    only: Annotated[str | None, typer.Option(metavar="WORKFLOW", help="Run just this one, such as pr-cpu.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also run the repo's own workflows.")] = False,
    touch: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="For pr and push: a file that it changes.")
    ] = None,
    fork: Annotated[bool, typer.Option("--fork", help="For pr: it comes from a fork.")] = False,
    draft: Annotated[bool, typer.Option("--draft", help="For pr: it is a draft.")] = False,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help="For pr: a label that it has.")] = None,
    tag: Annotated[
        str | None,
        typer.Option("--tag", metavar="TAG", help="For tag: by default, that of the version in pyproject.toml."),
    ] = None,
    leg: Annotated[list[str] | None, typer.Option(metavar="NAME", help="For manual: a leg to run on request.")] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For manual: one more variable for the legs.")
    ] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="For manual: where it runs. A new one starts from the default.")
    ] = None,
    online: Annotated[
        bool, typer.Option("--online", help="Take images and packages that the sandbox lacks from the internet.")
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Print every log, and list skipped jobs.")] = False,
) -> None:
    """Run the sandbox's workflows on this machine.

    It runs those that `slipway sandbox up` pushed, and lists what they published. Jobs that use images need the
    Docker engine that DOCKER_HOST names.

    \b
    Examples:
      slipway rehearse pr
      slipway rehearse pr --fork --touch docker/Dockerfile
      slipway rehearse pr --draft --label run-soak
      slipway rehearse manual --leg soak --env SEED=1 --branch topic
      slipway rehearse tag --checkout ../trainer --online
    """
    for flag, value, triggers_taking_it in (
        ("--touch", touch, ["pr", "push"]),
        ("--fork", fork, ["pr"]),
        ("--draft", draft, ["pr"]),
        ("--label", label, ["pr"]),
        ("--tag", tag, ["tag"]),
        ("--leg", leg, ["manual"]),
        ("--env", env, ["manual"]),
        ("--branch", branch, ["manual"]),
    ):
        if value and event not in triggers_taking_it:
            commands = " and ".join(f"`slipway rehearse {trigger}`" for trigger in triggers_taking_it)
            raise typer.BadParameter(f"it is only for {commands}", param_hint=flag)
    with needs_sandbox_extra():
        from slipway.rehearsal import Rehearsal, display, triggers
        from slipway.rehearsal.repo import SandboxRepo
        from slipway.rehearsal.staleness import stale_files
        from slipway.sandbox.sandbox import Sandbox

    box = Sandbox(project)
    box.require_running()
    name = triggers.choose_repo(box, repo)
    stale = stale_files(SandboxRepo(box, name))
    display.warn_of_stale_files(name, stale)
    rehearsal = Rehearsal(
        box, name, online=online, managed_only=not (everything or only), report=display.progress(verbose)
    )
    if not rehearsal.engine:
        display.warn_of_no_engine()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    typed = {"legs": " ".join(leg or ()), "env": shlex.join(env or ())}
    try:
        outcome = triggers.perform(
            rehearsal,
            event,
            checkout,
            only,
            touch=touch or [],
            fork=fork,
            draft=draft,
            labels=label or [],
            tag=tag,
            branch=branch,
            inputs={name: words for name, words in typed.items() if words},
        )
    except KeyboardInterrupt:
        raise UserError("Interrupted.") from None
    display.show(outcome, online, verbose)
    display.warn_of_stale_files(name, stale)  # The jobs' logs have scrolled the first warning away.
    if any(job.result == "failure" for job in outcome.jobs.values()):
        raise typer.Exit(1)
