"""Holds the stack against the files that it names and the repo keeps: its image config and its own workflows."""

from .context import RepoContext
from .image_config import image_config, read_image_config
from .workflow_file import FOLDER, WorkflowFile

_Mistakes = list[tuple[str, tuple[str, ...]]]
"""Each message, with the keys of the repo's entry that it is about."""


def check_own_files(repo: RepoContext) -> None:
    """Only the default branch can refuse an update. Another one gets the fix with its next merge from there."""
    spec, live = repo.spec, repo.live
    default = spec.default_branch if spec.default_branch in live.branches else live.default_branch
    for branch in dict.fromkeys([default, *(name for name in spec.branches if name in live.branches)]):
        for message, keys in (*_missing_images(repo, branch), *_unfit_jobs(repo, branch)):
            if branch == default:
                repo.report.refuse(message, *keys)
            else:
                repo.report.warn(message)


def _missing_images(repo: RepoContext, branch: str) -> _Mistakes:
    config, legs = repo.spec.images, [leg for leg in repo.spec.tests.values() if leg.on_own_image]
    if config is None or (repo.state.repository and not legs):
        return []
    try:
        images = read_image_config(repo.live, branch, config.matrix)
    except image_config.ConfigError as error:
        repo.report.warn(f"no image can be built on {branch}: {str(error).splitlines()[0]}")
        return []
    if images is None:
        if repo.spec.adopt:  # A repo that the stack made has no code at first.
            repo.report.warn(f"no image can be built on {branch} until {config.matrix} is there")
        return []
    found: _Mistakes = []
    for key, name in dict.fromkeys((leg.key, leg.image) for leg in legs):
        try:
            image_config.find(images, name, f"the leg {key}", f"{config.matrix} on {branch}")
        except image_config.ConfigError as error:
            found.append((f"{error} Merge a new image before a leg names it", ("tests", key, "image")))
    return found


def _unfit_jobs(repo: RepoContext, branch: str) -> _Mistakes:
    """GitHub starts no job of a pipeline whose call does not fit, so that its gate never reports."""
    found: _Mistakes = []
    for key, job in repo.spec.jobs.items():
        text = repo.live.file(branch, job.uses)
        if text is None:
            repo.report.warn(f"no pipeline that calls the job {key} can start on {branch} until {job.uses} is there")
            continue
        files = repo.derived.files.items()
        callers = [WorkflowFile(path, ours) for path, ours in files if path.startswith(FOLDER) and job.uses in ours]
        reasons = dict.fromkeys(
            reason
            for caller in callers
            for call, path in caller.calls.items()
            if path == job.uses
            for reason in caller.misfits(call, WorkflowFile(path, text))
        )
        if reasons:
            message = f"the job {key} cannot call {job.uses} on {branch}: {'; '.join(reasons)}"
            found.append((f"{message}. Change that workflow first, or the job", ("jobs", key)))
    return found
