"""Cross-checks of a release's packages. The checks of legs cover where their wheels are built."""

from collections.abc import Iterator

from packaging.utils import canonicalize_name

from . import walk
from .packages import Package, token_suffix
from .problems import KeyPath, Problem, suggest
from .release import Release
from .repo import Repo
from .stack import Stack

_MOST_PACKAGES = 100


def _releases(stack: Stack) -> Iterator[tuple[KeyPath, Release]]:
    for path, repo in walk.repos(stack):
        if repo.release:
            yield (*path, "release", "packages"), repo.release


def _packages(stack: Stack) -> Iterator[tuple[KeyPath, Release, Package]]:
    for path, release in _releases(stack):
        for name, package in release.packages.items():
            yield (*path, name), release, package


def packages_differ_on_an_index(stack: Stack) -> Iterator[Problem]:
    for path, release in _releases(stack):
        seen: dict[str, str] = {}
        for name in release.packages:
            if (first := seen.setdefault(canonicalize_name(name), name)) != name:
                yield Problem((*path, name), f'PyPI takes "{name}" and "{first}" for one name. Remove one')


def packages_fit_github(stack: Stack) -> Iterator[Problem]:
    for path, release in _releases(stack):
        if len(release.packages) > _MOST_PACKAGES:
            yield Problem(
                path, f"has {len(release.packages)} packages, and GitHub has room for {_MOST_PACKAGES} tokens"
            )
        if len(release.builds) > 256:
            yield Problem(path, f"has {len(release.builds)} builds of wheels, and a release runs at most 256")


def builds_have_names_of_their_own(repo: Repo) -> Iterator[Problem]:
    legs = {name.lower(): leg for name, leg in repo.tests.items()}
    for name, (package, _) in repo.release.builds.items() if repo.release else ():
        if leg := legs.get(name.lower()):
            message = f'"{name}" is also the job that builds the wheels of {package}. Rename the leg'
            yield Problem(("tests", leg.key), message)


def wheels_have_somewhere_to_go(stack: Stack) -> Iterator[Problem]:
    for path, release, package in _packages(stack):
        if not release.pypi and any(each.to == "pypi" and "to" in each.model_fields_set for each in package.own_builds):
            message = "the release does not publish to PyPI. Say pypi: trusted under `release`, or to: github"
            yield Problem((*path, "wheels", "to"), message, ((*path[:3], "pypi"),))


def something_is_published(stack: Stack) -> Iterator[Problem]:
    for path, release in _releases(stack):
        if empty := [name for name, package in release.packages.items() if not (package.sdist or package.wheels)]:
            message = "with `wheels: false` too, the package has no file. Remove one of them"
            yield from (Problem((*path, name, "sdist"), message, ((*path, name, "wheels"),)) for name in empty)
        elif release.pypi and not any(package.has_files_for_pypi for package in release.all_packages.values()):
            message = "no package has an sdist or a wheel that goes to PyPI. Remove this, or `to: github`"
            yield Problem((*path[:-1], "pypi"), message, (path,))


def a_nightly_has_wheels(stack: Stack) -> Iterator[Problem]:
    for path, release in _releases(stack):
        packages, key = release.all_packages.values(), (*path[:-1], "nightly")
        if release.nightly and not any(package.wheels for package in packages):
            message = "a nightly is only wheels, since an sdist would rebuild with its old version"
            yield Problem(key, f"{message}, and every package has `wheels: false`. Remove one of them", (path,))
        elif release.nightly == "pypi" and not release.pypi:
            message = "needs a login for PyPI. Say pypi: trusted beside it, or nightly: github"
            yield Problem(key, message, ((*path[:-1], "pypi"),))
        elif release.nightly == "pypi" and not any(package.has_wheels_for_pypi for package in packages):
            yield Problem(key, "a nightly is only wheels, and none goes to PyPI. Say nightly: github", (path,))


def testers_run_in_a_release(repo: Repo) -> Iterator[Problem]:
    testers = repo.wheel_legs
    known = {*testers, *(leg.key for leg in testers.values())}
    for key, package in repo.release.packages.items() if repo.release else ():
        path = ("release", "packages", key)
        for name in (name for name in package.all_testers if name not in known):
            if any(name in (other, leg.key) for other, leg in repo.wheel_sources.items()):
                message = f'"{name}" builds files that go into the wheels, so it cannot test them. Name another leg'
            elif any(name in (other, leg.key) for other, leg in repo.tests.items()):
                message = f'"{name}" does not run in a release. It must be required, and have `release` in its `when`'
            else:
                message = f'no leg "{name}".{suggest(name, known)}'
            yield Problem((*path, "tested_by"), message, (("tests",), ("grants",), (*path, "wheels")))


def testers_are_in_the_stack(repo: Repo) -> Iterator[Problem]:
    """Under `grants` the legs are not here, and the library's file is checked in their place."""
    if not repo.grants:
        yield from testers_run_in_a_release(repo)


def only_uploads_get_a_packages_token(stack: Stack) -> Iterator[Problem]:
    """One config key serves every repo, so a leg could otherwise read the token of another repo's package."""
    suffixes = {token_suffix(name) for _, release in _releases(stack) for name in release.packages}
    tokens = {f"{index}_TOKEN{suffix}" for index in ("PYPI", "TEST_PYPI") for suffix in suffixes}
    for path, name in walk.secrets(stack):
        if name.upper() in tokens:
            message = f"{name} publishes a package, and builds, jobs and tests never get such a token"
            yield Problem(path, f"{message}. Use another name")


LIBRARY_RULES = (builds_have_names_of_their_own, testers_run_in_a_release)
RULES = (
    packages_differ_on_an_index,
    packages_fit_github,
    wheels_have_somewhere_to_go,
    something_is_published,
    a_nightly_has_wheels,
    walk.in_each_repo(builds_have_names_of_their_own, testers_are_in_the_stack),
    only_uploads_get_a_packages_token,
)
