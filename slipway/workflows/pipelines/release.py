"""`release`."""

from slipway.spec.release import Release

from ..actions import command
from ..emit import Noted, Tree, expr
from ..jobs import hosted
from ..renderer import Renderer, Workflow
from ..stages import Room
from . import packages, publishing, uploads
from .planned import Planned, own_job
from .publishing import ON_TAG
from .release_docker import check_registries, release_images


def release(renderer: Renderer, name: str) -> None:
    config = renderer.repo.release
    assert config
    jobs = Planned(renderer, name, _first_steps(renderer, config))
    _add_jobs(jobs, config)
    for number, (key, job) in enumerate(renderer.repo.jobs.items(), 1):
        if "released" in job.when:
            jobs.add(f"job-{number}", key, own_job(renderer, job), needs=["announce"])
    if jobs.room.legs or Room(renderer, "release-docker").legs:
        jobs.report()
    on: Tree = {"push": {"tags": renderer.release_tags}}
    summary = f"Releases a {config.tags} tag. After a failure, run it again: it finishes with the same files."
    if config.pypi:
        on["workflow_dispatch"] = None
        summary += "\nRun by hand, it publishes only to Test PyPI, under a version of its own."
    renderer.pipelines.append(Workflow(name, summary, on, jobs.all, publishing.concurrency(name)))


def _add_jobs(jobs: Planned, config: Release) -> None:
    renderer = jobs.renderer
    last, built = ["plan"], None
    lint = [jobs.track("lint", needs=last)] if jobs.room.lints else []
    if config.images and renderer.stack.production:
        last = [jobs.add("registries", "Check the registries", check_registries(renderer), needs=last)]
    if config.has_packages:
        last = [built := packages.add_tested_files(jobs, packages.for_a_release(config), last, lint)]
    elif renderer.repo.wheel_legs:
        jobs.track("legs", needs=last, unless_failed=lint)
    if jobs.room.calls:
        last = [*last, jobs.gate("All passed")]
    if built and config.pypi:
        last = [uploads.add_uploads(jobs, config, built, last)]
    if config.images:
        last = [jobs.add("images", "Images", release_images(renderer), needs=last)]
    # The implicit success() would also count the jobs that `images` skips.
    jobs.add(
        "announce", "GitHub release", _announce(renderer, built), needs=[*filter(None, [built]), *last], after=last
    )


def _first_steps(renderer: Renderer, config: Release) -> list[Tree]:
    when = ON_TAG if config.pypi else None
    steps = [renderer.start(), *([publishing.admin_check()] if config.pypi else [])]
    steps.append(command("Check the tag", "version", when=when))
    if config.has_packages and (not config.pypi or any(each.to == "github" for _, each in config.builds.values())):
        env = {"GITHUB_TOKEN": expr("github.token")}
        steps.append(command("Check that the GitHub release can take files", "check-github-release", env, when=when))
    if config.images and config.has_packages and not config.builds_without_a_command:
        steps.append(packages.check_tags(" ".join(config.packages)))
    return steps


def _announce(renderer: Renderer, built: str | None) -> Tree:
    steps = [
        renderer.start(),
        *([packages.fetch(renderer, built)] if built else []),
        command("Write the release", "github-release", {"GITHUB_TOKEN": expr("github.token")}),
    ]
    return hosted(steps, minutes=60, permissions={"contents": Noted("write", "to write the release")})
