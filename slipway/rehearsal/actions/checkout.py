"""actions/checkout, on the sandbox's git repos."""

import base64
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

from ..job import CannotRehearseError, StandIn, Step, StepError


def _checkout(step: Step) -> str:
    repo, event = step.job.repo, step.job.run.event
    name = step.inputs.get("repository") or repo.name
    if name not in (repo.name, event.fork):
        raise CannotRehearseError(f"it checks out another repo, {name}")
    if repo.details["private"] and "contents" not in step.job.task.permissions:
        raise StepError("Repository not found: the job's token needs contents: read")
    ref = step.inputs.get("ref") or event.sha
    _refuse_fork_code(step, name, ref)

    folder = step.path(step.inputs.get("path", ""))
    _empty(folder)
    git = partial(_git, step, folder)
    git("init", "--quiet", "--template=")
    git("remote", "add", "origin", f"{repo.box.urls.github}/{repo.name}.git")
    if paths := step.lines("sparse-checkout"):
        git("sparse-checkout", "set", "--cone" if step.flag("sparse-checkout-cone-mode", True) else "--no-cone", *paths)
    depth = step.inputs.get("fetch-depth") or "1"
    more = ["+refs/heads/*:refs/remotes/origin/*"] if depth == "0" else [f"--depth={depth}"]
    if depth == "0" or step.flag("fetch-tags"):
        more.append("+refs/tags/*:refs/tags/*")
    elif ref == event.sha and event.ref.startswith("refs/tags/"):
        more.append(f"+{event.ref}:{event.ref}")
    git("fetch", "--quiet", "--no-tags", repo.git_dir.as_uri(), f"+{ref}:refs/remotes/checkout", *more)
    branch = _branch(step)
    git("checkout", "--quiet", *(["-B", branch] if branch else ["--detach"]), "refs/remotes/checkout")
    if step.flag("persist-credentials", True):
        basic = base64.b64encode(f"x-access-token:{step.job.secrets['GITHUB_TOKEN']}".encode()).decode()
        git("config", f"http.{repo.box.urls.github}/.extraheader", f"Authorization: Basic {basic}")
    commit = git("rev-parse", "HEAD")
    step.write("GITHUB_OUTPUT", {"ref": step.inputs.get("ref") or event.ref, "commit": commit})
    return f"Checked out {commit}"


def _branch(step: Step) -> str | None:
    """Return the branch that the checkout is left on. A commit, a tag and a pull request leave it on none."""
    ref = step.inputs.get("ref") or step.job.run.event.ref
    if ref.startswith("refs/"):
        return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
    return ref if step.job.repo.head(f"refs/heads/{ref}") else None


def _refuse_fork_code(step: Step, name: str, ref: str) -> None:
    event = step.job.run.event
    if event.name == "pull_request_target" and event.fork and not step.flag("allow-unsafe-pr-checkout"):
        pull = event.payload["pull_request"]
        commits = (pull["head"]["sha"], pull["merge_commit_sha"])
        if name != step.job.repo.name or ref in commits or re.search(r"pull/\d+/", ref):
            raise StepError("Refusing a fork's code under pull_request_target without allow-unsafe-pr-checkout")


def _empty(folder: Path) -> None:
    """The folder itself stays, since it may be the job's working directory."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        else:
            entry.unlink()


def _git(step: Step, folder: Path, *argv: str) -> str:
    done = subprocess.run(["git", *argv], cwd=folder, env=step.env, capture_output=True, text=True)
    if done.returncode:
        raise StepError(done.stderr.strip())
    return done.stdout.strip()


CHECKOUT = StandIn(
    _checkout,
    "repository ref token ssh-key ssh-known-hosts ssh-strict ssh-user persist-credentials path clean filter "
    "sparse-checkout sparse-checkout-cone-mode fetch-depth fetch-tags show-progress lfs submodules set-safe-directory "
    "github-server-url allow-unsafe-pr-checkout",
)
