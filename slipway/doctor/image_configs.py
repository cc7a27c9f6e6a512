"""Holds each repo's live image config against what the stack allows, so that no release is the first to find out."""

from collections.abc import Iterator

from botocore.exceptions import BotoCoreError, ClientError

from slipway.errors import UserError
from slipway.observe.aws import Account
from slipway.observe.github.api import GitHubApi
from slipway.observe.github.image_config import read_image_config
from slipway.observe.github.live import LiveRepo
from slipway.spec import Stack
from slipway.spec.image_config.image import Image
from slipway.spec.image_config.tags import is_allowed, why_registry_refuses
from slipway.spec.image_names import repository_of
from slipway.spec.problems import SpecError
from slipway.workflows import registries
from slipway.workflows.renderer import Renderer

from .finding import Finding, failure, ok, warning


def live_images(stack: Stack, key: str, api: GitHubApi | None) -> list[Image]:
    """Return the images on the repo's default branch, or none if its image config cannot be read."""
    section = stack.repos[key].images
    if not (api and section and (live := LiveRepo.find(api, stack.repo_name(key)))):
        return []
    try:
        return list((read_image_config(live, live.default_branch, section.matrix) or {}).values())
    except SpecError:
        return []


def check_images(stack: Stack, api: GitHubApi | None) -> Iterator[Finding]:
    for key, repo in stack.repos.items():
        if repo.images and (images := live_images(stack, key, api)):
            yield from _check_builds(key, images, repo.images.secrets)
            yield from _check_tags(Renderer(stack, key), images)


def _check_builds(key: str, images: list[Image], secrets: tuple[str, ...]) -> Iterator[Finding]:
    for image in images:
        for text in image.warnings():
            yield warning(f"{key}: {text.removesuffix('.')}", "If the Dockerfile has that ARG, nothing is wrong")
        for name in image.build.secrets:
            if name.upper() not in map(str.upper, secrets):
                text = f"{key}: {image.place}: {image.name} needs the secret {name}"
                yield failure(text, f"Add it to repos.{key}.images.secrets")


def _check_tags(renderer: Renderer, images: list[Image]) -> Iterator[Finding]:
    if not (allowed := registries.allowed_addresses(renderer)):
        return
    fit = set()
    for image in images:
        for tag in image.tags:
            subject = f"{renderer.key}: {image.place}: {image.name} cannot be published as {tag}"
            if reason := why_registry_refuses(tag):
                yield (failure if renderer.stack.production else warning)(f"{subject}: {reason}", "Correct its TAGS")
            elif not is_allowed(tag, allowed):
                fix = f"Correct its TAGS, or repos.{renderer.key}.images.registries"
                yield failure(f"{subject}: the stack allows only {', '.join(allowed)}", fix)
            else:
                fit.add(repository_of(tag))
    if not renderer.stack.production:
        return
    if registries.Ghcr(renderer).is_open_to_every_workflow and any(each.startswith("ghcr.io/") for each in fit):
        text = f"{renderer.key}: anyone with push access can overwrite its images on GHCR, with a workflow of their own"
        yield warning(text, "To prevent that, say ghcr:token in images.registries")
    if names := sorted(each.partition("/")[2] for each in fit if ".dkr.ecr." in each):
        yield from _check_ecr(renderer.stack, names)


def _check_ecr(stack: Stack, names: list[str]) -> Iterator[Finding]:
    assert stack.aws
    try:
        ecr = Account(stack.aws).client("ecr")
        for name in names:
            try:
                ecr.describe_repositories(repositoryNames=[name])
                yield ok(f"the ECR repository {name} exists")
            except ecr.exceptions.RepositoryNotFoundException:
                command = f"aws ecr create-repository --region {stack.aws.region} --repository-name {name}"
                yield failure(f"there is no ECR repository {name} to publish to", f"Run: {command}")
    except (UserError, BotoCoreError, ClientError) as error:
        text = f"the ECR repositories were not checked: {error}"
        yield warning(text, "Run this again with credentials that allow ecr:DescribeRepositories")
