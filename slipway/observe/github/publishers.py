"""Finds what a repo's own workflows publish for a release, and which of that the stack would publish too."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from slipway.spec import tag_form
from slipway.spec.evaluation import InvalidWorkflowError, Partial, UnknownValueError, evaluate, holds
from slipway.spec.expressions import EMBEDDED
from slipway.spec.image_names import repository_of
from slipway.spec.problems import SpecError

from .context import RepoContext
from .image_config import read_image_config
from .workflow_file import WorkflowFile

_SOME_VERSIONS = ("0.1.0", "1.0.0", "2.0.0", "1.0", "2026.1.0")
_UPLOADS_A_PACKAGE = re.compile(r"twine upload|\b(uv|poetry|hatch|flit|pdm|maturin) publish|maturin upload")
_BUILD_FILES = {"pyproject.toml", "setup.py"}
_INDEX_OPTION = re.compile(r"\s(?:-r|--repo|--repository|--repository-url|--publish-url|--index)[ =]+(\S+)")
_INDEX_KEYS = ("repository-url", "repository_url", "TWINE_REPOSITORY_URL", "TWINE_REPOSITORY", "UV_PUBLISH_URL")
_PUSHES_AN_IMAGE = re.compile(r".*\b(?:docker|podman)\b.*\s(?:--)?push\b.*")
_WRITES_A_RELEASE = re.compile(r"action-gh-release@|actions/create-release@|ncipollo/release-action@")
_UNKNOWN = (UnknownValueError, InvalidWorkflowError)


class Upload(NamedTuple):
    job: str
    event: str
    kind: str
    """PyPI, Test PyPI, image or release."""
    place: str = ""
    """A package's folder, or text that names the images."""


def clashes(repo: RepoContext, branch: str, own: WorkflowFile, others: Mapping[str, WorkflowFile]) -> Iterator[str]:
    """Yield the end of a sentence for each job that a release starts, and that publishes where Slipway's does."""
    found = uploads(own, others, repo.spec.release_tags, repo.live.full_name)
    jobs = {each.job: clash for each in found if (clash := _clash(repo, branch, each))}
    if jobs and own.path in repo.live.disabled_workflows:
        return
    for job, (what, key) in jobs.items():
        yield (
            f'publishes {what} in the job "{job}", for the same tags as Slipway\'s release and without its checks. '
            "First merge a change that takes out the steps that do so, or the job if it does nothing else. "
            f"To keep them, take {key} out of the stack"
        )


def _clash(repo: RepoContext, branch: str, upload: Upload) -> tuple[str, str] | None:
    """Return what both would publish, and the key for which Slipway does."""
    release, images, is_production = repo.spec.release, repo.spec.images, repo.stack.production
    assert release
    if upload.kind == "release":
        # On a release that a person has written, such a step only adds files.
        return None if upload.event == "release" else ("the GitHub release", "release")
    if upload.kind == ("PyPI" if is_production else "Test PyPI") and release.pypi:
        is_ours = upload.place in {".", *(package.path for package in release.all_packages.values())}
        # Any other folder is only where the job keeps what it has built or downloaded.
        is_another = not is_ours and _BUILD_FILES & repo.live.folder(branch, upload.place)
        return None if is_another else (f"to {upload.kind}", "release.pypi")
    if upload.kind == "image" and images and release.images and is_production:
        with suppress(SpecError):  # No image is published from such a config.
            config = read_image_config(repo.live, branch, images.matrix) or {}
            ours = {repository_of(tag) for image in config.values() for tag in image.tags}
            named = {repository_of(word) for word in re.findall(r"[\w.-]+(?::\d+)?/[\w./-]+", upload.place.lower())}
            if both := ours if posixpath.normpath(images.matrix) in upload.place else ours & named:
                return f"to {', '.join(sorted(both))}", "release.images"
    return None


def uploads(own: WorkflowFile, others: Mapping[str, WorkflowFile], form: str, full_name: str) -> Iterator[Upload]:
    """A release that a person writes on GitHub counts, since that makes the tag too."""
    owner = full_name.partition("/")[0]
    for tag in (tag_form.tag(form, version) for version in _SOME_VERSIONS):
        for event in [*own.events.keys() & {"release", "create"}, *(["push"] if own.starts_on_tag(tag) else [])]:
            github = Partial("github", {"event_name": event, "repository": full_name, "repository_owner": owner})
            github |= {"ref": f"refs/tags/{tag}", "ref_name": tag, "ref_type": "tag"}
            for job in own.jobs:
                for step, around in _steps(own, job, others, github):
                    yield from (Upload(job, event, *each) for each in _uploads_of(step, around, github))


def _steps(
    workflow: WorkflowFile, key: str, others: Mapping[str, WorkflowFile], github: Partial
) -> Iterator[tuple[dict[str, Any], str]]:
    """Yield each step that may run, also in the workflows that the job calls, with the text of the jobs around it."""
    job = workflow.jobs[key]
    if _is_skipped(workflow.jobs, key, github):
        return
    needed = [other for name, other in workflow.jobs.items() if f"needs.{name}." in str(job)]
    # The repo's name in a condition, or in one of the job's variables, is not yet that of an image.
    around = re.sub(r"github\.repository *[=!]= *\S+", "", str([job | {"env": {}}, needed]))
    yield from ((step, around) for step in workflow.steps(key) if _may_hold(step.get("if"), github))
    if called := others.get(workflow.calls.get(key, "")):
        rest = {path: other for path, other in others.items() if other != called}
        for inner in called.jobs:
            yield from ((step, around + within) for step, within in _steps(called, inner, rest, github))


def _is_skipped(jobs: Mapping[str, dict[str, Any]], key: str, github: Partial) -> bool:
    """A job is skipped with one that it needs, unless its condition asks how that went."""
    job, others = jobs[key], {name: other for name, other in jobs.items() if name != key}
    needs = [job["needs"]] if isinstance(job.get("needs"), str) else job.get("needs", ())
    waits = not re.search(r"(?i)(always|cancelled|failure)\(", str(job.get("if")))
    is_held_up = waits and any(_is_skipped(others, name, github) for name in others if name in needs)
    return is_held_up or not _may_hold(job.get("if"), github)


def _uploads_of(step: dict[str, Any], around: str, github: Partial) -> Iterator[tuple[str, str]]:
    uses, given = str(step.get("uses")), step["with"]
    run = re.sub(r"(?m)^\s*#.*|\\\n", "", str(step.get("run", "")))
    if "maturin-action@" in uses:
        run = f"maturin {given.get('command')} {given.get('args', '')}"
    commands = [each for each in re.split(r"\n|&&|;", run) if _UPLOADS_A_PACKAGE.search(each)]
    yield from (_package(step, command) for command in commands if "--dry-run" not in command)
    if "gh-action-pypi-publish@" in uses:
        yield _package(step, "")
    is_an_action = "build-push-action@" in uses and _may_hold(given.get("push", "false"), github)
    if pushed := str(given.get("tags")) if is_an_action else "\n".join(_PUSHES_AN_IMAGE.findall(run)):
        named = _spelled_out(pushed, step["env"], github)
        # Where an image's name is worked out in the run, it comes from what stands around the step.
        is_worked_out = re.search(r"""(^|[\s,"'=])\$""", named)
        yield "image", _spelled_out(around.replace("\\n", " "), step["env"], github) if is_worked_out else named
    create = re.search(r"gh release create.*", run)
    if create or _WRITES_A_RELEASE.search(uses):
        repos = [given.get("repository", ""), *re.findall(r"\s(?:-R|--repo)[ =]\W?(\S+)", create[0] if create else "")]
        if not any(re.match(r"[\w-]+/", str(each)) and github["repository"] not in each for each in repos):
            yield "release", ""


def _package(step: dict[str, Any], command: str) -> tuple[str, str]:
    settings = step["env"] | step["with"]
    indexes = [*_INDEX_OPTION.findall(command), *(str(settings[key]) for key in _INDEX_KEYS if key in settings)]
    index = indexes[0] if indexes else "pypi"
    is_test = re.search(r"(?i)test[._-]?pypi|^test$", index)
    is_pypi = re.search(r"""(?i)^["']?(pypi|main)["']?$|pypi\.org""", index)
    start = str(step.get("working-directory", ".")) if command else "."
    files = command or str(settings.get("packages-dir") or settings.get("packages_dir"))
    below = re.search(r"(?<!\S)([\w.][\w./-]*)/dist\b", files)
    folder = posixpath.normpath(posixpath.join(start, below[1] if below else "."))
    is_in_the_repo = "$" not in folder and not folder.startswith(("/", ".."))
    return "Test PyPI" if is_test else "PyPI" if is_pypi else index, folder if is_in_the_repo else "."


def _spelled_out(source: str, env: dict[str, Any], github: Partial) -> str:
    def value(found: re.Match[str]) -> str:
        with suppress(*_UNKNOWN):
            return str(evaluate(found[0], {"github": github, "env": Partial("env", env)}))
        return found[0]

    variables = env | {"GITHUB_REPOSITORY": github["repository"]}
    source = re.sub(r"\$\{?(\w+)\}?", lambda found: str(variables.get(found[1], found[0])), source)
    return EMBEDDED.sub(value, EMBEDDED.sub(value, source))  # A variable's own value can have expressions.


def _may_hold(condition: object, github: Partial) -> bool:
    status = {"success": lambda: True, "always": lambda: True, "failure": lambda: False, "cancelled": lambda: False}
    with suppress(*_UNKNOWN):
        return not condition or holds(str(condition).replace("False", "false"), {"github": github, **status})
    return True
