"""`release`."""

from slipway.spec.release import Release

from ..actions import checkout, checkout_scripts, run, setup_python
from ..emit import Noted, Tree, expr
from ..jobs import Jobs, hosted
from ..legs import add_legs
from ..own_jobs import add_own_jobs
from ..registries import RELEASE_TAGS, Ecr
from ..renderer import Renderer, Workflow
from ..requirements import Environment
from ..reusable.quality import check_quality
from . import packages, publishing
from .publishing import ON_TAG
from .release_docker import check_tags_step, release_images, staged_legs
from .staging import check_step


def release(renderer: Renderer) -> None:
    if not (config := renderer.repo.release):
        return
    jobs = Jobs(renderer, only_ours=True)
    last = [jobs.add("start", "Start", _start(renderer, config))]
    if renderer.repo.quality and "release" in renderer.repo.quality.when:
        last = [jobs.add("quality", "Code quality", check_quality(renderer, renderer.repo.quality), needs=last)]
    if config.promotes_images and Ecr(renderer).publishes:
        last = [jobs.add("ecr", "Check ECR", _check_ecr(renderer), needs=last)]
    built = packages.add_builds(jobs, config, last, _image_checks(renderer, config)) if config.has_packages else None
    last = [built] if built else last
    last = add_legs(jobs, renderer.repo.wheel_legs, needs=last, inputs={"wheel": True} if built else {}) or last
    if built and config.pypi:
        last = [packages.add_uploads(jobs, config, built, last)]
    if config.promotes_images:
        last = [jobs.add("images", "Images", release_images(renderer), needs=last)]
    needs = list(dict.fromkeys([built, *last])) if built else last
    jobs.add("announce", "GitHub release", _announce(renderer, built), needs=needs, when=_all_passed(needs))
    add_own_jobs(jobs, "released", needs=["announce"], when=_all_passed(["announce"]))
    if jobs.runs or staged_legs(renderer):
        jobs.report()
    on: Tree = {"push": {"tags": RELEASE_TAGS}}
    summary = "Releases a v* tag. After a failure, run it again: it finishes with the same files."
    if config.pypi:
        on["workflow_dispatch"] = None
        summary += "\nRun by hand, it publishes only to Test PyPI, under a version of its own."
    renderer.pipelines.append(Workflow("release", summary, on, jobs.all, publishing.concurrency("release")))


def _all_passed(needs: list[str]) -> str:
    """Return the condition that these jobs passed. The implicit success() would also count skipped jobs further up."""
    return " && ".join(["!cancelled()", *(f"needs.{job}.result == 'success'" for job in needs)])


def _start(renderer: Renderer, config: Release) -> Tree:
    if not config.pypi:
        return hosted([checkout_scripts(), run("Check the tag", renderer.script("versions"))])
    tag = run("Check the tag", renderer.script("versions"), when=ON_TAG)
    return hosted([checkout_scripts(), publishing.admin_check(renderer), tag])


def _image_checks(renderer: Renderer, config: Release) -> list[Tree]:
    """Return the steps that refuse a bad image config before any package is uploaded."""
    if not config.promotes_images or not (images := renderer.repo.images):
        return []
    version, package = expr("steps.dist.outputs.version"), expr("steps.dist.outputs.package")
    return [
        check_step(renderer, images, staged_legs(renderer), ON_TAG),
        check_tags_step(renderer, images, version, ON_TAG, PACKAGE=package),
    ]


def _check_ecr(renderer: Renderer) -> Tree:
    """The role that pushes waits for an admin's review, so one that only reads looks for the repositories."""
    assert renderer.repo.images
    ecr = Ecr(renderer)
    environment = renderer.environment(Environment("release-check", renderer.repo.protected, RELEASE_TAGS))
    login = ecr.inspector(environment)
    env = {"IMAGE_CONFIG": renderer.repo.images.matrix, "ALLOWED": "".join(f"{each}\n" for each in ecr.addresses())}
    steps = [
        checkout(),
        setup_python(),
        run("Install boto3", "python -I -m pip install boto3"),
        *login.steps,
        run("Check that the repositories exist", renderer.script("ecr_repositories"), env),
    ]
    return hosted(steps, permissions=login.permissions, environment=environment)


def _announce(renderer: Renderer, built: str | None) -> Tree:
    env = {"GITHUB_TOKEN": expr("github.token"), **({"DIST": "dist"} if built else {})}
    steps = [
        checkout(history=True),
        *(packages.download(built) if built else []),
        run("Write the release", renderer.script("github_release"), env),
    ]
    return hosted(steps, minutes=60, permissions={"contents": Noted("write", "to write the release")})
