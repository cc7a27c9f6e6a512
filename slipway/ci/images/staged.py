"""The digests of the images that this run has staged, which jobs hand on as artifacts."""

from pathlib import Path

from ..job import StepError, temporary

REVISION_LABEL = "org.opencontainers.image.revision"


def _file(name: str) -> Path:
    return temporary("staged", f"{name}.txt")


def record(name: str, reference: str) -> None:
    _file(name).parent.mkdir(parents=True, exist_ok=True)
    _file(name).write_text(f"{reference}\n")


def reference(name: str) -> str:
    """Return the image as REPOSITORY@DIGEST. A tag would not do, since another run could move it."""
    if not _file(name).is_file():
        raise StepError(f'This run has not staged "{name}". If its artifacts have expired, re-run all jobs.')
    return _file(name).read_text().strip()
