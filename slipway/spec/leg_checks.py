"""Cross-checks of legs, whether a stack holds them or the library's own file."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from . import due_checks, hook_checks, walk
from .problems import Problem
from .repo import Repo
from .runs_on import system_of

_OUR_SECRETS = re.compile(r"(TEST_)?PYPI_TOKEN|DOCKERHUB_(STAGING_|READ_)?(TOKEN|USERNAME)|LEG_SECRETS")
_PLATFORM_SECRETS = ("RUNNER_APP_", "RUNNER_WEBHOOK_", "PREVIEW_")
_STEERS_DOCKER = ("PATH", "HOME", "DOCKER_HOST", "DOCKER_CONFIG", "DOCKER_CONTEXT")
_SLIM = "ubuntu-slim"
_ARGUMENT_BYTES = 120_000
"""Linux allows 128 KiB, and Slipway adds some lines of its own."""


def is_platform_secret(name: str) -> bool:
    return bool(_OUR_SECRETS.fullmatch(name.upper())) or name.upper().startswith(_PLATFORM_SECRETS)


def why_no_leg_gets(secret: str) -> str | None:
    if is_platform_secret(secret):
        return f"{secret} is one of the platform's credentials, which tests never get. Use another name"
    if secret in _STEERS_DOCKER:
        return f"a secret named {secret} would change how the leg's container is started. Use another name"
    return None


def names_differ_by_more_than_case(repo: Repo) -> Iterator[Problem]:
    yield from walk.case_clashes(walk.keys(("tests",), repo.tests))
    yield from walk.case_clashes(
        secret for path, leg in walk.tests_of(repo) for secret in walk.items((*path, "secrets"), leg.secrets)
    )
    for path, leg in walk.legs_of(repo):
        yield from walk.case_clashes(walk.keys((*path, "env"), leg.env))


def legs_fit_a_matrix(repo: Repo) -> Iterator[Problem]:
    if len(repo.tests) > 256:
        yield Problem(("tests",), f"has {len(repo.tests)} legs, and GitHub runs at most 256 in a matrix")


def legs_say_where_they_run(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if not leg.image and not leg.python:
            yield Problem((*path, "image"), "is required, or `python` in its place", ((*path, "python"),))
        if leg.pool and leg.runner:
            yield Problem((*path, "runner"), "a leg runs on a `pool` or on a `runner`, not on both. Remove one")
        if not leg.python:
            continue
        if leg.image:
            yield Problem((*path, "python"), "a leg runs in an `image` or on the runner's `python`. Remove one")
        elif leg.pool:
            message = f"a pool runs its legs in containers. Say image: python:{leg.python}, or name another image"
            yield Problem((*path, "python"), message)
        else:
            for key in sorted({"docker_options", "workdir", "keep_entrypoint"} & leg.model_fields_set):
                yield Problem((*path, key), "a leg with `python` runs in no container. Remove this, or use `image`")


def containers_run_on_linux(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if leg.image and (system := system_of(leg.runner)) != "Linux":
            message = f"a {system} runner runs no containers. Say `python` in place of `image`"
            if leg.on_own_runner:
                message += ". If it does run Linux, use a label that names no other system"
            yield Problem((*path, "runner"), message)
        elif leg.image and leg.runner == (_SLIM,):
            yield Problem((*path, "runner"), f"{_SLIM} has no Docker. Say `python` in place of `image`")


def legs_have_an_image(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if leg.on_own_image and not repo.images:
            message = (
                f'"{leg.image}" would be an IMAGE_NAME, but the repo has no `images`. '
                f'For an outside image, give its tag too: "{leg.image.lower()}:latest"'
            )
            yield Problem((*path, "image"), message, (("images",),))


def legs_run_somewhere(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        reasons = {"pr-docker": "pr-docker runs only legs on the repo's own images"} if not leg.on_own_image else {}
        if not repo.release:
            reasons["release"] = "the repo has no `release`"
        if all(trigger in reasons for trigger in leg.when):
            message = "this leg would never run: " + ", and ".join(reasons[trigger] for trigger in leg.when)
            yield Problem((*path, "when"), message, (("release",), (*path, "image"), (*path, "python")))


def hosted_legs_end_in_time(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if not leg.costly and leg.timeout_minutes > 360:
            message = "GitHub ends a job on its own runners after 360 minutes. Lower this, or give the leg a pool"
            yield Problem((*path, "timeout_minutes"), message, ((*path, "pool"), (*path, "runner")))
        elif leg.runner == (_SLIM,) and leg.timeout_minutes > 15:
            message = f"GitHub ends a job on {_SLIM} after 15 minutes. Say timeout_minutes: 15"
            yield Problem((*path, "timeout_minutes"), message)


def several_nodes_need_a_pool(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if leg.nodes > 1 and not leg.pool:
            message = f"{leg.nodes} nodes need a `pool`: a GitHub-hosted runner is one machine."
            yield Problem((*path, "nodes"), message, relies_on=((*path, "pool"),))


def gpus_are_a_nodes(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.legs_of(repo):
        if leg.gpus and not leg.pool:
            message = f"counts the GPUs of a `pool`'s node. On a `runner`, say docker_options: [--gpus={leg.gpus}]"
            yield Problem((*path, "gpus"), message, relies_on=((*path, "pool"),))
        asked = [value for option, value in _with_values(leg.docker_options) if option == "--gpus"]
        if leg.pool and asked and (leg.gpus or set(asked) != {"all"}):
            advice = "Remove it. A test leg that wants only some of them says how many in `gpus`"
            yield Problem((*path, "docker_options"), f"--gpus is for Slipway to set on a pool's nodes. {advice}")


def _with_values(options: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Docker takes an option's value after an equals sign, or as the next word."""
    for word, following in pairwise([*options, ""]):
        option, equals, value = word.partition("=")
        yield option, value if equals else following


def legs_name_their_own_secrets(repo: Repo) -> Iterator[Problem]:
    for path, leg in walk.tests_of(repo):
        for place, name in walk.items((*path, "secrets"), leg.secrets):
            if message := why_no_leg_gets(name):
                yield Problem(place, message)
            elif name in leg.env:
                yield Problem(place, f"{name} is in this leg's env too. Keep one")


def commands_fit_an_argument(repo: Repo) -> Iterator[Problem]:
    """A leg's variables and its command are one script, which the shell gets as an argument."""
    scripts = [(path, [leg.run, *map(shlex.quote, leg.env.values())]) for path, leg in walk.legs_of(repo)]
    for path, texts in [*scripts, (("quality",), [repo.quality.run or ""] if repo.quality else [])]:
        if (sizes := [len(text.encode()) for text in texts]) and sum(sizes) > _ARGUMENT_BYTES:
            message = (
                f"makes a script of {sum(sizes):,} bytes, too close to Linux's limit of 128 KiB for one argument. "
                "Move it into a file in the repo"
            )
            yield Problem((*path, "run" if sizes[0] == max(sizes) else "env"), message)


LIBRARY_RULES = (
    names_differ_by_more_than_case,
    legs_fit_a_matrix,
    legs_say_where_they_run,
    containers_run_on_linux,
    legs_have_an_image,
    legs_run_somewhere,
    hosted_legs_end_in_time,
    several_nodes_need_a_pool,
    gpus_are_a_nodes,
    legs_name_their_own_secrets,
    commands_fit_an_argument,
    *due_checks.LIBRARY_RULES,
    *hook_checks.LIBRARY_RULES,
)
RULES = (walk.in_each_repo(*LIBRARY_RULES),)
