"""Holds the stack against the files that it names and the repo keeps: its image config and its own workflows."""

from slipway.errors import UserError
from slipway.spec import Repo
from slipway.spec.image_config.image import find
from slipway.spec.problems import SpecError

from ..report import Report
from .context import RepoContext
from .image_config import read_image_config
from .workflow_file import FOLDER, WorkflowFile

_MERGE_IT_FIRST = "Deploy without this job, merge that file, and then add the job"


def check_own_files(repo: RepoContext) -> None:
    spec, live = repo.spec, repo.live
    if not (spec.images or spec.jobs):
        return
    # A branch that does not exist yet is cut from the default one.
    sources = list(dict.fromkeys(name if name in live.branches else live.default_branch for name in spec.branches))
    for branch in sources:
        _check_images(repo, branch, is_default=branch == sources[0])
        _check_jobs(repo, branch)


def refuse_jobs_of_a_new_repo(spec: Repo, report: Report) -> None:
    for key, job in spec.jobs.items():
        report.refuse(f"a new repo has no {job.uses}. {_MERGE_IT_FIRST}", "jobs", key, "uses")


def _check_images(repo: RepoContext, branch: str, *, is_default: bool) -> None:
    """Only the default branch can refuse an update. Another one gets a new image with its next merge from there."""
    config, legs = repo.spec.images, [leg for leg in repo.spec.tests.values() if leg.on_own_image]
    if config is None or (repo.state.repository and not legs):
        return
    try:
        images = read_image_config(repo.live, branch, config.matrix)
    except SpecError as error:
        repo.report.warn(f"no image can be built on {branch}: {str(error).splitlines()[0]}")
        return
    if images is None:
        if repo.spec.adopt:  # A repo that the stack made has no code at first.
            repo.report.warn(f"no image can be built on {branch} until {config.matrix} is there")
        return
    for key, name in dict.fromkeys((leg.key, leg.image) for leg in legs):
        try:
            find(images, name, f"the leg {key}", f"{config.matrix} on {branch}")
        except UserError as error:
            if is_default:
                repo.report.refuse(f"{error} If it is a new image, merge it there first", "tests", key, "image")
            else:
                repo.report.warn(str(error))


def _check_jobs(repo: RepoContext, branch: str) -> None:
    """GitHub starts no job of a pipeline whose call does not fit, so that its gate never reports."""
    for key, job in repo.spec.jobs.items():
        text = repo.live.file(branch, job.uses)
        if text is None:
            repo.report.refuse(f"{branch} has no {job.uses}. {_MERGE_IT_FIRST}", "jobs", key, "uses")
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
            message = f"cannot call {job.uses} on {branch}: {'; '.join(reasons)}"
            repo.report.refuse(f"{message}. Change that workflow first, or this job", "jobs", key)
