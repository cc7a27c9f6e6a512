"""Cross-checks of where a repo's images are published, under which tags, and with which secrets."""

import re
from collections.abc import Iterator

from . import walk
from .image_registries import allowed_registries, ecr_names
from .leg_checks import is_platform_secret
from .problems import KeyPath, Problem, suggest
from .repo import Repo
from .stack import Stack

_PLACEHOLDERS = ("name", "branch", "commit", "date")
_LIKE_A_RELEASE = re.compile(r"v?\d|stable(?![a-z])|\{(date|commit)\}", re.IGNORECASE)
"""Only the image config tells whether a release sets `latest`, so a run checks that before it builds."""
_ROOM_FOR_ARNS = 4000
"""Of the 10,240 characters that IAM allows for a role's policies. A publisher lists each ARN twice."""


def registries_can_be_reached(stack: Stack) -> Iterator[Problem]:
    for key, repo in stack.repos.items():
        if (images := repo.images) is None:
            continue
        path: KeyPath = ("repos", key, "images")
        for section, entries in (("registries", images.registries), ("private", images.private)):
            if not stack.aws and any(entry.startswith("ecr") for entry in entries):
                yield Problem((*path, section), "ECR needs the stack's aws section", (("aws",),))
        if {"ghcr", "ghcr:token"} <= set(images.registries):
            yield Problem((*path, "registries"), "a job has one login for GHCR. Keep ghcr or ghcr:token")


def published_images_stay_out_of_staging(stack: Stack) -> Iterator[Problem]:
    staging = f"{stack.staging.name}/"
    for key, repo in stack.repos.items():
        entries = (*allowed_registries(stack, key), *(login for login in repo.logins if login == "ecr"))
        if stack.staging.registry != "ecr" or not any(entry.startswith("ecr") for entry in entries):
            continue
        for name in ecr_names(stack, key):
            if staging.startswith(f"{name}/") or f"{name}/".startswith(staging):
                message = f'ECR repositories under "{name}" overlap with staging.name. Name others: ecr:NAME'
                yield Problem(("repos", key, "images", "registries"), message, (("staging",),))


def ecr_names_fit_a_policy(stack: Stack) -> Iterator[Problem]:
    arn = len('"arn:aws:ecr:ap-southeast-1:123456789012:repository//*", ')
    for key in stack.repos:
        names = ecr_names(stack, key)
        if sum(2 * (arn + len(name)) for name in names) > _ROOM_FOR_ARNS:
            message = (
                f"names {len(names)} ECR repositories, and an IAM policy has no room for so many. "
                "Put them under one name, and say ecr:NAME in images.registries"
            )
            yield Problem(("repos", key, "images", "registries"), message)


def published_tags_are_no_releases(stack: Stack) -> Iterator[Problem]:
    for path, repo in walk.repos(stack):
        if repo.images:
            for trigger, templates in (("push", repo.images.publish.push), ("daily", repo.images.publish.daily)):
                for template in templates:
                    if message := _template_problem(template, repo):
                        yield Problem((*path, "images", "publish", trigger), f'"{template}" {message}')


def _template_problem(template: str, repo: Repo) -> str | None:
    for word in re.findall(r"\{(\w*)\}", template):
        if word in ("version", "major", "minor"):
            return f"has {{{word}}}, which only a release has. That belongs in the image config's TAGS"
        if word not in _PLACEHOLDERS:
            hint = suggest(word, _PLACEHOLDERS) or " There are {name}, {branch}, {commit} and {date}."
            return f"has {{{word}}}, which nothing fills in.{hint}"
    if not re.fullmatch(r"\w[\w.-]{0,127}", re.sub(r"\{\w+\}", "x", template), re.ASCII):
        return "is not a tag. Give only the part after the colon: letters, digits, ., - and _"
    forms = [template.replace("{branch}", branch) for branch in repo.protected]
    if template == "{name}" or any(map(_LIKE_A_RELEASE.match, forms)):
        return "could be taken for a release's tag. Start it with a word, such as nightly- or dev-"
    return None


def publishing_credentials_reach_no_test_or_build(stack: Stack) -> Iterator[Problem]:
    uses_ghcr_token = any("ghcr:token" in allowed_registries(stack, key) for key in stack.repos)
    message = "{} is one of the platform's credentials, which {} never get. Use another name"
    for path, repo in walk.repos(stack):
        names = repo.images.secrets if repo.images else ()
        yield from walk.case_clashes(((*path, "images", "secrets", index), name) for index, name in enumerate(names))
    for path, name in walk.secrets(stack):
        is_for_builds = path[2] == "images"
        if uses_ghcr_token and name.upper() == "GHCR_TOKEN":
            yield Problem(path, message.format(name, "builds" if is_for_builds else "tests and jobs"))
        elif is_for_builds and is_platform_secret(name):
            yield Problem(path, message.format(name, "builds"))


RULES = (
    registries_can_be_reached,
    published_images_stay_out_of_staging,
    ecr_names_fit_a_policy,
    published_tags_are_no_releases,
    publishing_credentials_reach_no_test_or_build,
)
