"""pypa/gh-action-pypi-publish, on the sandbox's two indexes."""

import subprocess
from pathlib import Path

from packaging.utils import canonicalize_name

from slipway.sandbox.indexes import TOKENS, project_of

from ..job import CannotRehearseError, StandIn, Step, StepError

_INDEXES = {"https://upload.pypi.org/legacy/": "pypi", "https://test.pypi.org/legacy/": "testpypi"}


def _publish(step: Step) -> str:
    url = step.inputs.get("repository-url") or next(iter(_INDEXES))
    if not (index := _INDEXES.get(url.rstrip("/") + "/")):
        raise CannotRehearseError(f"the sandbox has no stand-in for {url}")
    login = (step.inputs.get("user") or "__token__", step.inputs.get("password") or _trusted_token(step, index))
    folder = step.path(step.inputs.get("packages-dir") or "dist")
    if not (files := sorted(folder.glob("*"))):
        raise StepError(f"There is nothing to publish in {folder}")
    if step.flag("verify-metadata", True):
        check = subprocess.run(["twine", "check", *files], env=step.env, capture_output=True, text=True)
        if check.returncode:
            raise StepError(check.stdout + check.stderr)
    return "\n".join(_upload(step, index, file, login) for file in files)


def _trusted_token(step: Step, index: str) -> str:
    step.job.oidc_claims(index)
    if step.job.task.scope.called:
        raise StepError("Trusted publishing does not work from a reusable workflow")
    return TOKENS[index]


def _upload(step: Step, index: str, file: Path, login: tuple[str, str]) -> str:
    releases = (repo.release for repo in step.job.repo.stack.repos.values() if repo.release)
    limits: dict[str, int] = {
        canonicalize_name(name): each.max_file_mb for release in releases for name, each in release.packages.items()
    }
    reply = step.job.repo.http.post(
        f"{getattr(step.job.repo.box.urls, index)}/legacy/",
        auth=login,
        data={":action": "file_upload", "max_file_mb": limits.get(project_of(file.name), 100)},
        files={"content": (file.name, file.read_bytes())},
    )
    if "already exists" in reply.text and step.flag("skip-existing"):
        return f"Skipped {file.name}, which {index} has already"
    if not reply.is_success:
        raise StepError(f"{index} refuses {file.name}: {reply.status_code} {reply.text}")
    return f"Uploaded {file.name} to {index}"


# The action's deprecated spellings, with underscores, are left out on purpose.
PUBLISH = StandIn(
    _publish, "user password repository-url packages-dir verify-metadata skip-existing verbose print-hash attestations"
)
