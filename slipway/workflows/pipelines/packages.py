"""The jobs of `release` that build the packages, check them and upload them."""

from collections.abc import Sequence

from packaging.utils import canonicalize_name

from slipway.spec.release import Release

from ..actions import PYTHON, command, use
from ..emit import Noted, Tree, expr
from ..jobs import hosted, outputs
from ..renderer import READ, Renderer
from . import publishing
from .planned import Planned
from .publishing import BY_HAND, ON_TAG, TEST_PYPI, Index

_CHECK = command("Check that each file can be published", "check-packages", id="dist")


def add_builds(jobs: Planned, config: Release, needs: list[str], unless_failed: Sequence[str]) -> str:
    """Add the jobs that build every file, and return the one that hands them all on."""
    renderer = jobs.renderer
    steps = [
        renderer.start(python=PYTHON),
        *renderer.setup_steps(),
        command("Build the packages", "build-packages"),
        _CHECK,
    ]
    if config.images:
        env = {"PACKAGE": expr("steps.dist.outputs.package")}
        steps.append(command("Check that the images' tags can be released", "check-tags", env, when=ON_TAG))
    steps += _reuse(config)
    first = (
        _handing_on(renderer, steps, "first-files") if config.builds else _handing_on(renderer, steps + _stamp(config))
    )
    jobs.add("build", "Build", first, needs=needs, unless_failed=unless_failed)
    if not config.builds:
        return "build"
    steps = [
        renderer.start("commit", python=PYTHON),
        fetch(renderer, "build", artifact="first-files"),
        renderer.action("download", {"pattern": "artifacts-wheels-*", "folder": "wheels"}, name="Download the wheels"),
        command("Add the wheels", "collect-wheels"),
        _CHECK,
        *_reuse(config),
        *_stamp(config),
    ]
    needs = ["build", jobs.track("wheels", needs=["build"])]
    return jobs.add("collect", "Collect the wheels", _handing_on(renderer, steps), needs=needs)


def _reuse(config: Release) -> list[Tree]:
    return [command("Keep what an earlier attempt published", "reuse-published", when=ON_TAG)] if config.pypi else []


def _stamp(config: Release) -> list[Tree]:
    return [command("Give this run a version of its own", "stamp-wheels", when=BY_HAND)] if config.pypi else []


def _handing_on(renderer: Renderer, steps: list[Tree], artifact: str = "") -> Tree:
    last = renderer.action("hand-on", {"artifact": artifact} if artifact else {}, name="Hand on the files", id="built")
    return hosted([*steps, last], minutes=60, outputs=outputs("built", "sha256"))


def fetch(renderer: Renderer, job: str, **inputs: str) -> Tree:
    """Return the step that downloads the files that a job handed on, and checks their hash."""
    return renderer.action("fetch", {"sha256": expr(f"needs.{job}.outputs.sha256"), **inputs}, name="Fetch the files")


def add_uploads(jobs: Planned, config: Release, built: str, needs: list[str]) -> str:
    """Add the jobs that upload, and return the one that ends once a tag's packages can be installed."""
    renderer, index = jobs.renderer, publishing.tag_index(jobs.renderer)
    needs = list(dict.fromkeys([built, *needs]))
    published = []
    # The action that uploads can run only once in a job.
    for name, package in config.all_packages.items():
        id, what = (f"-{canonicalize_name(name)}", f" {name}") if name else ("", "")
        if package.wheels is True or any(wheels.to == "pypi" for wheels in package.own_builds):
            trial = _upload(renderer, config, built, name, TEST_PYPI)
            jobs.add(f"trial{id}", f"Try{what} on Test PyPI", trial, needs=needs, when=BY_HAND)
        body = _upload(renderer, config, built, name, index)
        published.append(jobs.add(f"publish{id}", f"Publish{what} to {index.title}", body, needs=needs, when=ON_TAG))
    steps = [renderer.start("settings"), fetch(renderer, built), command("Wait for the files", "wait-for-index")]
    return jobs.add("served", f"Wait for {index.title}", hosted(steps, minutes=20), needs=[built, *published])


def _upload(renderer: Renderer, config: Release, built: str, name: str, index: Index) -> Tree:
    environment = publishing.environment(renderer, index.environment, tags_only=index is not TEST_PYPI)
    steps = [renderer.start("nothing"), *check] if (check := publishing.in_place_of_review(renderer)) else []
    permissions = dict(READ) if steps else {}
    inputs: Tree = {"repository-url": index.upload_url, "packages-dir": f"dist/pypi/{name}", "skip-existing": True}
    if config.pypi == "token":
        token = expr(renderer.secret(index.token_for(name), environment))
        inputs["password"] = Noted(token, "zizmor: ignore[use-trusted-publishing] the stack says `pypi: token`")
        inputs["attestations"] = False
    else:
        permissions["id-token"] = Noted("write", "for trusted publishing")
    # GitHub cannot run this action from inside another.
    steps += [fetch(renderer, built, path="dist"), use("pypa/gh-action-pypi-publish", "Upload", inputs)]
    return hosted(steps, minutes=60, permissions=permissions, environment=environment)
