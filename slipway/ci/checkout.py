"""Completes a job's checkout: its submodules, its LFS files, and the stack's `setup`.

Git's settings and credentials are only in the environment of these commands, so none is left on the runner.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
from pathlib import Path

from .job import StepError, bash, read, run, setting, temporary

_SSH_ADDRESSES = ("git@github.com:", "ssh://git@github.com/", "ssh://git@github.com:22/", "git+ssh://git@github.com/")
_LFS = [
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
]


def fetch() -> None:
    """Fetch what the stack's `checkout` asks for."""
    _configure([*_credentials(), *_over_https()])
    os.environ["GIT_LFS_SKIP_SMUDGE"] = "1"
    if token := os.environ.get("CHECKOUT_TOKEN"):
        token_digest().write_text(hashlib.sha256(token.encode()).hexdigest())
    repos = ["."]
    if os.environ.get("SUBMODULES") == "true":
        repos += _fetch_submodules()
    if os.environ.get("LFS") == "true":
        _fetch_lfs_files(repos)


def set_up(command: str) -> None:
    """Run one command of `setup`. Without `checkout.token`, a runner's own access to other repos stays in force."""
    _configure([*_credentials(), *(_over_https() if os.environ.get("CHECKOUT_TOKEN") else ())])
    if status := subprocess.run(bash(command), env=os.environ).returncode:
        raise StepError(f"This command of the stack's `setup` failed with status {status}.\n{_about_access()}")


def token_digest() -> Path:
    """Return the file by which later steps know that the job has used `checkout.token`."""
    return temporary("checkout-token.sha256")


def _configure(pairs: list[tuple[str, str]]) -> None:
    os.environ["GIT_TERMINAL_PROMPT"] = "0"
    for number, (key, value) in enumerate(pairs, int(os.environ.get("GIT_CONFIG_COUNT") or 0)):
        os.environ[f"GIT_CONFIG_KEY_{number}"], os.environ[f"GIT_CONFIG_VALUE_{number}"] = key, value
        os.environ["GIT_CONFIG_COUNT"] = str(number + 1)


def _credentials() -> list[tuple[str, str]]:
    """The job's token is for this repo, and the stack's for any other on GitHub. No other host is offered either."""
    server = setting("GITHUB_SERVER_URL")
    own = f"{server}/{setting('GITHUB_REPOSITORY')}"
    variables = {server: "CHECKOUT_TOKEN", own: "JOB_TOKEN", f"{own}.git": "JOB_TOKEN"}
    pairs = []
    for address, variable in variables.items():
        if os.environ.get(variable):
            helper = f'!answer() {{ echo username=x-access-token; echo "password=${variable}"; }}; answer'
            # The empty value turns off the runner's own helpers, which would store the token.
            pairs += [(f"credential.{address}.helper", value) for value in ("", helper)]
            pairs.append((f"credential.{address}.useHttpPath", "true"))
    return pairs


def _over_https() -> list[tuple[str, str]]:
    return [(f"url.{setting('GITHUB_SERVER_URL')}/.insteadOf", address) for address in _SSH_ADDRESSES]


def _about_access() -> str:
    if not (name := os.environ.get("CHECKOUT_TOKEN_NAME")):
        return (
            "The job's own token reads no other private repo. If it needs one, set `checkout: {token: NAME}` in the "
            "stack, with the name of a secret that can read it."
        )
    if os.environ.get("CHECKOUT_TOKEN"):
        return f"If it needs another private repo, check that the secret {name} can read that, and has not expired."
    return (
        f"This job did not get the secret {name}, so it can read no other private repo. A pull request from a fork or "
        "from Dependabot never gets it: a maintainer can push the commit to a branch of this repo, and open one from "
        "there. A workflow of your own must pass it in `secrets`."
    )


def _fetch_submodules() -> list[str]:
    """Return their folders. A runner of the team's own may have them from its last job, at other addresses."""
    try:
        run("git", "submodule", "sync", "--recursive")
        run("git", "submodule", "update", "--init", "--recursive", "--force", "--jobs=4")
    except StepError:
        raise StepError(f"A submodule could not be fetched, and git says why above.\n{_about_access()}") from None
    each = ("git", "submodule", "foreach", "--quiet", "--recursive")
    return read(*each, 'git clean -ffdxq && echo "$displaypath"').splitlines()


def _fetch_lfs_files(repos: list[str]) -> None:
    _require_lfs()
    # A leg's image may lack git-lfs, and git would fail there on a filter or a hook that names it.
    _configure([*_LFS, ("core.hooksPath", str(temporary("lfs-hooks")))])
    for repo in repos:
        try:
            run("git", "-C", repo, "lfs", "pull")
        except StepError:
            raise StepError(
                f"The LFS files of {'the repo' if repo == '.' else repo} could not be fetched, and git says why above. "
                "Check that they were pushed, and that their owner has LFS bandwidth left."
            ) from None
        # With no filter, git would take them for edits, and a version that comes from git would read "dirty".
        mark = "git ls-files -z ':(attr:filter=lfs)' | git update-index -z --assume-unchanged --stdin"
        read(*bash(f"cd {shlex.quote(f'./{repo}')}; {mark}"))


def _require_lfs() -> None:
    """A pool's node is new for each job, and its AMI need not have git-lfs."""
    if not shutil.which("git-lfs") and shutil.which("slipway-node"):
        apt = ("sudo", "--non-interactive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")
        subprocess.run([*apt, "update"])
        subprocess.run([*apt, "install", "git-lfs"])
    if not shutil.which("git-lfs"):
        raise StepError("The stack says `checkout: {lfs: true}`, and this machine has no git-lfs. Install it.")
