"""The jobs that upload the packages."""

from collections.abc import Sequence

from packaging.utils import canonicalize_name

from slipway.spec.release import Release

from ..actions import command, use
from ..emit import Noted, Tree, expr
from ..jobs import hosted
from ..renderer import READ, Renderer
from . import publishing
from .packages import fetch
from .planned import Planned
from .publishing import BY_HAND, ON_TAG, TEST_PYPI, Index


def add_uploads(jobs: Planned, config: Release, built: str, needs: list[str]) -> str:
    """Add the jobs that upload, and return the one that ends once a tag's packages can be installed."""
    renderer, index = jobs.renderer, publishing.tag_index(jobs.renderer)
    needs = list(dict.fromkeys([built, *needs]))
    published = []
    # The action that uploads can run only once in a job.
    for name, package in config.all_packages.items():
        id, what = suffixes(name)
        if package.has_wheels_for_pypi:
            trial = _after_a_review(renderer, built, name, TEST_PYPI)
            jobs.add(f"trial{id}", f"Try{what} on Test PyPI", trial, needs=needs, when=BY_HAND)
        if package.has_files_for_pypi:
            body, title = _after_a_review(renderer, built, name, index), f"Publish{what} to {index.title}"
            published.append(jobs.add(f"publish{id}", title, body, needs=needs, when=ON_TAG))
    steps = [renderer.start("settings"), fetch(renderer, built), command("Wait for the files", "wait-for-index")]
    return jobs.add("served", f"Wait for {index.title}", hosted(steps, minutes=20), needs=[built, *published])


def suffixes(package: str) -> tuple[str, str]:
    """Return what tells a package's job from the others: in its id, and in its name."""
    return (f"-{canonicalize_name(package)}", f" {package}") if package else ("", "")


def _after_a_review(renderer: Renderer, built: str, name: str, index: Index) -> Tree:
    environment = publishing.environment(renderer, index.environment, tags_only=index is not TEST_PYPI)
    return upload(renderer, built, name, index, environment, review=publishing.in_place_of_review(renderer))


def upload(
    renderer: Renderer,
    built: str,
    name: str,
    index: Index,
    environment: str,
    *,
    review: Sequence[Tree] = (),
    checks: Sequence[Tree] = (),
) -> Tree:
    """Return the job that uploads one package. `review` comes first, and `checks` once the files are in dist/."""
    config = renderer.repo.release
    assert config
    # One publisher serves every package, so each job can ask for all. A job of its own would need another review.
    ask = command("Check that every package can be uploaded", f"check-publisher {index.site} {environment}")
    for_all = [ask] if config.pypi == "trusted" and len(config.packages) > 1 else []
    steps = [renderer.start("nothing"), *review] if review or checks or for_all else []
    permissions = dict(READ) if review else {}
    inputs: Tree = {"repository-url": index.upload_url, "packages-dir": f"dist/pypi/{name}", "skip-existing": True}
    if config.pypi == "token":
        token = expr(renderer.secret(index.token_for(name), environment))
        inputs["password"] = Noted(token, "zizmor: ignore[use-trusted-publishing] the stack says `pypi: token`")
        inputs["attestations"] = False
    else:
        permissions["id-token"] = Noted("write", "for trusted publishing")
    # GitHub cannot run this action from inside another.
    steps += [
        fetch(renderer, built, path="dist"),
        *checks,
        *for_all,
        use("pypa/gh-action-pypi-publish", "Upload", inputs),
    ]
    return hosted(steps, minutes=60, permissions=permissions, environment=environment)
