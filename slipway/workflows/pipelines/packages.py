"""The jobs of `release` that build the packages, check them and upload them."""

from collections.abc import Mapping

from packaging.utils import canonicalize_name

from slipway.spec.packages import Package, Wheels
from slipway.spec.release import Release

from ..actions import checkout, checkout_scripts, run, setup_python, upload, use
from ..emit import Noted, Tree, expr, json_by_line
from ..jobs import Jobs, hosted, outputs
from ..legs import add_legs
from ..renderer import READ, Renderer
from . import publishing
from .publishing import BY_HAND, ON_TAG, TEST_PYPI, Index

_DIST = f"{expr('runner.temp')}/dist"
_TOOLS = "python -m pip install 'build>=1.2,<2' 'twine>=6.1' email-validator trove-classifiers"
_FINGERPRINT = '$(cd "$DIST" && find . -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum | cut -c-64)'
_SAME_FILES = f"""\
if [ "{_FINGERPRINT}" != "$BUILT" ]; then
  echo "::error::These are not the files that this run built. Another job has replaced them."
  exit 1
fi
"""


def add_builds(jobs: Jobs, config: Release, needs: list[str], checks: list[Tree]) -> str:
    """Add the jobs that build every file, and return the one that hands them all on.

    `checks` are more steps for the first job, which ends before any costly build starts.
    """
    renderer = jobs.renderer
    packages = json_by_line({name: _settings(renderer, config, each) for name, each in _packages(config).items()})
    env = {"DIST": _DIST, "PACKAGES": packages}
    steps = [
        checkout(history=True),
        setup_python(),
        *renderer.setup_steps(),
        run("Install the tools", _TOOLS),
        run("Build the packages", renderer.script("build_packages", "build"), env),
        _check(renderer),
        *checks,
        *_reuse(renderer, config),
    ]
    if not config.builds:
        return jobs.add("build", "Build", _job_that_uploads([*steps, *_stamp(renderer, config)], "dist"), needs=needs)
    jobs.add("build", "Build", _job_that_uploads(steps, "first-files"), needs=needs)
    built = add_legs(jobs, config.build_legs, needs=["build"])
    return jobs.add("collect", "Collect the wheels", _collect(renderer, config, env), needs=["build", *built])


def _packages(config: Release) -> Mapping[str, Package]:
    """Without `packages`, only the build tells the name of the one at the repo's root."""
    return config.packages or {"": Package()}


def _settings(renderer: Renderer, config: Release, package: Package) -> dict[str, object]:
    settings = package.model_dump(include={"path", "env", "max_file_mb"}, exclude_defaults=True)
    if package.wheels is not True:
        settings["wheel"] = False
    return {"to": "pypi" if config.pypi else "github", **settings, **_testers(renderer, package)}


def _testers(renderer: Renderer, package: Package, wheels: Wheels | None = None) -> dict[str, object]:
    if (named := package.testers(wheels)) is None:
        return {}
    return {"tested_by": [name for name, leg in renderer.repo.wheel_legs.items() if name in named or leg.key in named]}


def _collect(renderer: Renderer, config: Release, env: Mapping[str, str]) -> Tree:
    builds = {
        job: {"package": name, "to": wheels.to if config.pypi else "github"}
        | _testers(renderer, config.packages[name], wheels)
        for job, (name, wheels) in config.builds.items()
    }
    folder = f"{expr('runner.temp')}/wheels"
    more = {"BUILDS": json_by_line(builds), "WHEELS": folder}
    steps = [
        checkout(),
        setup_python(),
        run("Install the tools", _TOOLS),
        *download("build", "first-files", _DIST),
        use("actions/download-artifact", "Download the wheels", {"pattern": "artifacts-wheels-*", "path": folder}),
        run("Add the wheels", renderer.script("build_packages", "collect"), {**env, **more}),
        _check(renderer),
    ]
    return _job_that_uploads([*steps, *_reuse(renderer, config), *_stamp(renderer, config)], "dist")


def _index_env(renderer: Renderer) -> Tree:
    return {"DIST": _DIST, "INDEX_URL": publishing.tag_index(renderer).url}


def _check(renderer: Renderer) -> Tree:
    return run(
        "Check that each file can be published", renderer.script("check_packages"), _index_env(renderer), id="dist"
    )


def _reuse(renderer: Renderer, config: Release) -> list[Tree]:
    if not config.pypi:
        return []
    command = renderer.script("package_index", "reuse")
    return [run("Keep what an earlier attempt published", command, _index_env(renderer), when=ON_TAG)]


def _stamp(renderer: Renderer, config: Release) -> list[Tree]:
    if not config.pypi:
        return []
    return [run("Give this run a version of its own", renderer.script("stamp_wheels"), {"DIST": _DIST}, when=BY_HAND)]


def _job_that_uploads(steps: list[Tree], artifact: str) -> Tree:
    record = f'echo "sha256={_FINGERPRINT}" >> "$GITHUB_OUTPUT"'
    last = [
        run("Record what was built", record, {"DIST": _DIST}, id="built"),
        upload("Hand on the files", artifact, _DIST),
    ]
    return hosted([*steps, *last], minutes=60, outputs=outputs("built", "sha256"))


def download(job: str, artifact: str = "dist", folder: str = "dist") -> list[Tree]:
    """Return the steps that fetch the files and check their hash. Any job can replace an artifact, but no output."""
    env = {"DIST": folder, "BUILT": expr(f"needs.{job}.outputs.sha256")}
    return [
        use("actions/download-artifact", "Download the files", {"name": artifact, "path": folder}),
        run("Check that they are the files that were built", _SAME_FILES, env),
    ]


def add_uploads(jobs: Jobs, config: Release, built: str, needs: list[str]) -> str:
    """Add the jobs that upload, and return the one that ends once a tag's packages can be installed."""
    renderer, index = jobs.renderer, publishing.tag_index(jobs.renderer)
    needs = list(dict.fromkeys([built, *needs]))
    published = []
    # The action that uploads can run only once in a job.
    for name, package in _packages(config).items():
        id, what = (f"-{canonicalize_name(name)}", f" {name}") if name else ("", "")
        if package.wheels is True or any(wheels.to == "pypi" for wheels in package.own_builds):
            trial = _upload(renderer, config, built, name, TEST_PYPI)
            jobs.add(f"trial{id}", f"Try{what} on Test PyPI", trial, needs=needs, when=BY_HAND)
        body = _upload(renderer, config, built, name, index)
        published.append(jobs.add(f"publish{id}", f"Publish{what} to {index.title}", body, needs=needs, when=ON_TAG))
    wait = run("Wait for the files", renderer.script("package_index", "wait"), {"DIST": "dist", "INDEX_URL": index.url})
    body = hosted([checkout_scripts(), *download(built), wait], minutes=20)
    return jobs.add("served", f"Wait for {index.title}", body, needs=[built, *published])


def _upload(renderer: Renderer, config: Release, built: str, name: str, index: Index) -> Tree:
    environment = publishing.environment(renderer, index.environment, tags_only=index is not TEST_PYPI)
    steps = [checkout_scripts(), *check] if (check := publishing.in_place_of_review(renderer)) else []
    permissions = dict(READ) if steps else {}
    inputs: Tree = {"repository-url": index.upload_url, "packages-dir": f"dist/pypi/{name}", "skip-existing": True}
    if config.pypi == "token":
        token = expr(renderer.secret(index.token_for(name), environment))
        inputs["password"] = Noted(token, "zizmor: ignore[use-trusted-publishing] the stack says `pypi: token`")
        inputs["attestations"] = False
    else:
        permissions["id-token"] = Noted("write", "for trusted publishing")
    steps += [*download(built), use("pypa/gh-action-pypi-publish", "Upload", inputs)]
    return hosted(steps, minutes=60, permissions=permissions, environment=environment)
