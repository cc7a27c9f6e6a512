"""`release`."""

from slipway.spec.release import Release

from ..actions import checkout, checkout_scripts, run, setup_python, upload, use
from ..draft import READ, Draft, Workflow
from ..emit import Noted, Tree, expr
from ..jobs import Jobs, hosted, outputs
from ..legs import add_legs
from ..registries import RELEASE_TAGS
from ..reusable.quality import check_quality
from . import publishing
from .publishing import BY_HAND, ON_TAG, TEST_PYPI, Index
from .release_docker import check_tags_step, release_images, staged_legs
from .staging import check_step

_DIST = f"{expr('runner.temp')}/dist"
_FINGERPRINT = '$(cd "$DIST" && sha256sum -- * | sha256sum | cut -c-64)'
_SAME_FILES = f"""\
if [ "{_FINGERPRINT}" != "$BUILT" ]; then
  echo "::error::These are not the files that this run built. Another job has replaced them."
  exit 1
fi
"""


def release(draft: Draft) -> None:
    if not (config := draft.repo.release):
        return
    jobs = Jobs(draft, only_ours=True)
    last = [jobs.add("start", "Start", _start(draft, config))]
    if draft.repo.quality:
        last = [jobs.add("quality", "Code quality", check_quality(draft, draft.repo.quality), needs=last)]
    # Pool legs that run on the staged images are not paid for twice.
    staged = staged_legs(draft)
    legs = {n: leg for n, leg in draft.legs("release").items() if n not in staged or (config.pypi and not leg.pool)}
    if config.pypi:
        last = [jobs.add("build", "Build", _build(draft, config), needs=last)]
    last = add_legs(jobs, legs, needs=last, inputs={"wheel": True} if config.pypi else {}) or last
    if config.pypi:
        last = [_add_uploads(jobs, config, last)]
    if config.dockerhub:
        last = [jobs.add("images", "Images", release_images(draft), needs=last)]
    jobs.add("announce", "GitHub release", _announce(draft, config), needs=["build", *last] if config.pypi else last)
    on: Tree = {"push": {"tags": RELEASE_TAGS}, **({"workflow_dispatch": None} if config.pypi else {})}
    summary = "Releases a v* tag. After a failure, run it again: it finishes with the same files."
    summary += "\nRun by hand, it publishes only to Test PyPI, under a version of its own." * bool(config.pypi)
    draft.pipelines.append(Workflow("release", summary, on, jobs.all, publishing.concurrency("release")))


def _start(draft: Draft, config: Release) -> Tree:
    if not config.pypi:
        return hosted([checkout_scripts(), run("Check the tag", draft.script("versions"))])
    tag = run("Check the tag", draft.script("versions"), when=ON_TAG)
    return hosted([checkout_scripts(), publishing.admin_check(draft), tag])


def _build(draft: Draft, config: Release) -> Tree:
    dist = {"DIST": _DIST}
    index = {**dist, "INDEX_URL": publishing.tag_index(draft).url}
    steps = [
        checkout(history=True),
        setup_python(),
        *draft.setup_steps(),
        run("Install build and twine", "python -m pip install 'build>=1.2,<2' 'twine>=6.1'"),
        run("Build the sdist and the wheel", 'python -m build --outdir "$DIST"', dist),
        run("Check the metadata", 'python -m twine check --strict "$DIST"/*', dist),
        run("Check that the version is the tag's", draft.script("dist", "check"), dist, when=ON_TAG, id="dist"),
        run("Keep what an earlier attempt published", draft.script("package_index", "reuse"), index, when=ON_TAG),
        run("Give this run a version of its own", draft.script("dist", "stamp"), dist, when=BY_HAND),
    ]
    if config.dockerhub and (images := draft.repo.images):
        version, package = expr("steps.dist.outputs.version"), expr("steps.dist.outputs.package")
        steps.append(check_step(draft, images, staged_legs(draft), ON_TAG))
        steps.append(check_tags_step(draft, images, version, ON_TAG, PACKAGE=package))
    steps += [
        run("Record what was built", f'echo "sha256={_FINGERPRINT}" >> "$GITHUB_OUTPUT"', dist, id="built"),
        upload("Hand on the files", "dist", _DIST),
    ]
    return hosted(steps, minutes=60, outputs=outputs("built", "sha256"))


def _add_uploads(jobs: Jobs, config: Release, needs: list[str]) -> str:
    """Returns the job that ends once a tag's package can be installed."""
    draft, index = jobs.draft, publishing.tag_index(jobs.draft)
    needs = list(dict.fromkeys(["build", *needs]))
    jobs.add("trial", "Try on Test PyPI", _publish(draft, config, TEST_PYPI), needs=needs, when=BY_HAND)
    published = jobs.add(
        "publish", f"Publish to {index.title}", _publish(draft, config, index), needs=needs, when=ON_TAG
    )
    wait = run("Wait for the files", draft.script("package_index", "wait"), {"DIST": "dist", "INDEX_URL": index.url})
    body = hosted([checkout_scripts(), *_download(), wait], minutes=20)
    return jobs.add("served", f"Wait for {index.title}", body, needs=["build", published])


def _publish(draft: Draft, config: Release, index: Index) -> Tree:
    environment = publishing.environment(draft, index.environment, tags_only=index is not TEST_PYPI)
    steps = [checkout_scripts(), *check] if (check := publishing.in_place_of_review(draft)) else []
    permissions = dict(READ) if steps else {}
    inputs: Tree = {"repository-url": index.upload_url, "skip-existing": True}
    if config.pypi == "token":
        token = expr(draft.secret(index.token, environment))
        inputs["password"] = Noted(token, "zizmor: ignore[use-trusted-publishing] the stack says `pypi: token`")
        inputs["attestations"] = False
    else:
        permissions["id-token"] = Noted("write", "for trusted publishing")
    steps += [*_download(), use("pypa/gh-action-pypi-publish", "Upload", inputs)]
    return hosted(steps, minutes=20, permissions=permissions, environment=environment)


def _announce(draft: Draft, config: Release) -> Tree:
    env = {"GITHUB_TOKEN": expr("github.token"), **({"DIST": "dist"} if config.pypi else {})}
    steps = [
        checkout(history=True),
        *(_download() if config.pypi else []),
        run("Write the release", draft.script("github_release"), env),
    ]
    return hosted(steps, permissions={"contents": Noted("write", "to write the release")})


def _download() -> list[Tree]:
    """Any job of a run can replace an artifact, but none can change another job's output."""
    env = {"DIST": "dist", "BUILT": expr("needs.build.outputs.sha256")}
    return [
        use("actions/download-artifact", "Download the files", {"name": "dist", "path": "dist"}),
        run("Check that they are the files that were built", _SAME_FILES, env),
    ]
