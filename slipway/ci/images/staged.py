"""The digests of the images that this run has staged, which jobs hand on as artifacts."""

from pathlib import Path

from ..job import StepError, setting, temporary
from . import registry

REVISION_LABEL = "org.opencontainers.image.revision"


def _file(name: str) -> Path:
    return temporary("staged", f"{name}.txt")


def tag(repository: str, name: str, attempt: int) -> str:
    """Return the tag under which a build of this run pushes the image."""
    return f"{repository}:run-{setting('GITHUB_RUN_ID')}-{attempt}-{name}"


def record(name: str, reference: str) -> None:
    _file(name).parent.mkdir(parents=True, exist_ok=True)
    _file(name).write_text(f"{reference}\n")


def reference(name: str) -> str:
    """Return the image as REPOSITORY@DIGEST. A tag would not do, since another run could move it."""
    if not _file(name).is_file():
        raise StepError(f'This run has not staged "{name}". If its artifacts have expired, re-run all jobs.')
    return _file(name).read_text().strip()


def as_built(name: str, repository: str) -> str:
    """Return the reference, if it is what this run's last build of the image pushed to that repository.

    Any job of a run can replace an artifact, but one that runs tests cannot push to staging.
    """
    source = reference(name)
    if source.partition("@")[0] != repository:
        raise StepError(f"{source} is not in {repository}, so no build staged it. Re-run all jobs.")
    tags = (tag(repository, name, attempt) for attempt in range(int(setting("GITHUB_RUN_ATTEMPT")), 0, -1))
    if not (pushed := next(filter(None, map(registry.digest, tags)), None)):
        raise StepError(f"{source} has expired from staging. Re-run all jobs.")
    if source != f"{repository}@{pushed}":
        raise StepError(f"This run built {name} as {pushed}, and a job has put {source} in its place.")
    return source
