"""`slipway run`: plays the runner's part on a developer's machine, and starts the same code as a job does.

A job may do what it likes to its checkout, so each leg gets a copy of the developer's.
"""

import hashlib
import json
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from slipway.errors import UserError
from slipway.spec import Leg, Repo
from slipway.spec.legs import QUALITY, by_word, downloaded
from slipway.spec.library import PATH, in_checkout, read_library
from slipway.spec.runs_on import system_of

from ..job import StepError
from ..settings import Settings
from ..tasks import LegDefinition
from . import artifact, downloads, local_machine, local_step, work_tree
from .places import LegPython, artifact_globs

# These would lead a command to the developer's own packages, or describe another run.
_LEFT_OUT = ("GITHUB_", "RUNNER_", "PYTHONPATH", "PYTHONHOME", *work_tree.REPOSITORY_VARIABLES)


def run(name: str, checkout: Path) -> int:
    """Run a leg, each leg of a matrix, or `quality`. Return 0 if all passed, and otherwise 1."""
    if sys.platform == "win32":
        raise UserError("This command needs Linux or macOS. On Windows, run it in WSL.")
    try:
        return _run(name, checkout.resolve())
    except StepError as error:
        raise UserError(str(error)) from None


def _run(name: str, checkout: Path) -> int:
    settings = Settings.load(checkout)
    repo = read_library(in_checkout(checkout), settings.terms)
    is_lint = name == QUALITY and repo.quality
    legs = {} if is_lint else _legs_named(name, repo)
    if settings.setup:
        _say("The stack's `setup` commands are for a runner, so they are not run here. Run any that you need:")
        _say("\n".join(f"  {command}" for command in settings.setup))
    passed = _with_their_sources(legs, checkout, settings, repo)
    if is_lint and (lint := repo.quality):
        passed = {f"{QUALITY} on Python {each}": _lint(lint.run or "", each, checkout) for each in lint.python}
    _say("".join(f"\n{own} {'passed' if ok else 'failed'}." for own, ok in passed.items()))
    return 0 if all(passed.values()) else 1


def _legs_named(name: str, repo: Repo) -> dict[str, Leg]:
    meant = by_word(repo.tests)
    if name not in meant:
        known = [*([QUALITY] if repo.quality else []), *meant]
        raise UserError(f'{PATH} has no leg "{name}". It has {", ".join(known) or "none"}.')
    if len(legs := meant[name]) > 1:
        _say(f"{name} is a matrix, so these run in turn: {', '.join(legs)}.")
    return legs


def _lint(command: str, python: str, checkout: Path) -> bool:
    with _job(checkout, QUALITY) as (copy, env):
        env |= local_machine.virtualenv(python, Path(env["RUNNER_TEMP"], "python"))
        return local_step.passes("lint", copy, env | {"INPUTS": json.dumps({"command": command})})


def _with_their_sources(names: Iterable[str], checkout: Path, settings: Settings, repo: Repo) -> dict[str, bool]:
    """Return whether each leg passed. One that another downloads runs again, since the work tree may have changed."""
    sources, due, passed = downloaded(repo.tests), dict[str, None](), dict[str, bool]()

    def add(name: str) -> None:
        if first := [source for source in sources[name] if source not in due]:
            _say(f"{name} downloads files, so these run first: {', '.join(first)}.")
        for source in first:
            add(source)
        due[name] = None

    for name in names:
        add(name)
    with tempfile.TemporaryDirectory(prefix="slipway-") as tars:
        for name in due:
            if failed := [source for source in sources[name] if not passed.get(source)]:
                _say(f"{name} is not run, since it lacks the files of {', '.join(failed)}.")
                continue
            leg = LegDefinition.of(name, repo.tests[name], downloads=sources[name])
            leg = replace(leg, handed_on=any(name in sources[other] for other in due))
            passed[name] = _leg(_adapted(leg, settings), checkout, settings, repo, Path(tars))
    return passed


def _leg(definition: LegDefinition, checkout: Path, settings: Settings, repo: Repo, tars: Path) -> bool:
    name, leg = definition.name, repo.tests[definition.name]
    here = platform.system().replace("Darwin", "macOS")
    if leg.python and (system := system_of(leg.runner) if leg.runner else "Linux") != here:
        _say(f"{name} is for {system}. It runs here, on {here}.")
    with _job(checkout, name) as (copy, env):
        for folder in (downloads.INCOMING, downloads.OUTGOING):
            Path(env["RUNNER_TEMP"], folder).symlink_to(tars)
        if leg.python:
            env |= local_machine.virtualenv(leg.python, Path(env["RUNNER_TEMP"], "python"))
            env["LEG_PYTHON"] = env[LegPython.VARIABLE] = str(Path(env["VIRTUAL_ENV"], "bin", "python"))
        env["LEG_DEFINITION"] = json.dumps(asdict(definition))
        env["LEG_SECRETS"] = _secrets(leg.secrets)
        env["BUILD_SECRETS"] = _secrets(settings.images.secrets if settings.images and leg.on_own_image else ())
        for secret in repo.granted.secrets:
            env.pop(secret, None)  # As in a job, the leg gets only those that it names.
        results = Path(env["RUNNER_TEMP"], artifact.FOLDER)
        env["GITHUB_STEP_SUMMARY"] = str(results / "summary.md")
        passed = local_step.passes("leg-here", copy, env, leg.timeout_minutes)
        _keep_results(definition, copy, results, _folder(checkout, name) / "results")
        return passed


def _adapted(leg: LegDefinition, settings: Settings) -> LegDefinition:
    """Return the leg as this machine can run it."""
    if leg.python:
        # A cached folder outside the checkout would become a link among the developer's own files.
        return replace(leg, cache=[entry for entry in leg.cache if not entry.startswith(("/", "~/"))])
    local_machine.require_docker(leg.name)
    leg = replace(leg, image=settings.pins.get(leg.image, leg.image))
    if not leg.nodes:
        return leg
    gpus = local_machine.gpus()
    alone = f", as one node in place of {leg.nodes}" if leg.nodes > 1 else ""
    _say(f"{leg.name} is for a pool. It runs on this machine{alone}, where Docker has {gpus or 'no'} GPU(s).")
    if leg.gpus:
        _say(f"It asks for {leg.gpus}, and gets {(gpus := min(gpus, leg.gpus)) or 'none'}.")
    return replace(leg, nodes=0, docker_options=[*local_machine.node_options(gpus), *leg.docker_options])


def _secrets(names: Iterable[str]) -> str:
    """Return the lines in which a job is given these secrets."""
    if unset := [name for name in names if not os.environ.get(name)]:
        _say(f"Your environment lacks these secrets, so the leg runs without them: {', '.join(unset)}.")
    return "".join(f"{name}={json.dumps(os.environ.get(name, ''))}\n" for name in names)


def _folder(checkout: Path, name: str) -> Path:
    """Return where a leg keeps its cache and its last results. Docker Desktop and its snap can mount the home."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = caches / "slipway" / "legs" / f"{checkout.name}-{hashlib.sha256(bytes(checkout)).hexdigest()[:8]}" / name
    (folder / "cache").mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # A container's leg opens the folders inside to every user.
    return folder


@contextmanager
def _job(checkout: Path, name: str) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield a copy of the checkout, and the environment of a job that was started by hand."""
    folder = _folder(checkout, name)
    with tempfile.TemporaryDirectory(dir=folder, prefix="job-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch, "checkout", checkout.name)
        ref, commit = work_tree.copy(checkout, copy)
        Path(scratch, "cache").symlink_to(folder / "cache")
        own = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
        run = {"GITHUB_EVENT_NAME": "workflow_dispatch", "GITHUB_REF": ref, "GITHUB_SHA": commit}
        yield copy, own | run | {"RUNNER_TEMP": scratch}


def _keep_results(leg: LegDefinition, copy: Path, results: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if results.exists():
        results.rename(folder)
    for file in {file for glob in artifact_globs(leg) for file in copy.glob(glob) if file.is_file()}:
        (kept := folder / file.relative_to(copy)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, kept)
    if folder.exists():
        _say(f"The leg's results and artifacts are in {folder}")


def _say(text: str) -> None:
    print(text, flush=True)
