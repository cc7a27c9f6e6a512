"""What a real stack finds in place before its first `pulumi up`: an organization, Apps, outside images and settings."""

import re
import secrets
from collections.abc import Callable

import yaml

from slipway.spec import Stack
from slipway.spec.image_names import locate
from slipway.workflows.config_keys import RUNNER_APP_ID, RUNNER_APP_PRIVATE_KEY, settings_of
from slipway.workflows.requirements import Setting

from . import base_image, clients, dockerhub, environment, github, indexes, registry
from .backend import Backend
from .state import State, Urls


def seed_github(state: State, urls: Urls, stack: Stack) -> None:
    """Each team has ADMIN, and one more member, named for the team, who can review what ADMIN does."""
    teams = {team: [environment.ADMIN, f"{team}-member"] for repo in stack.repos.values() for team in repo.teams}
    clients.github(urls.github).create_org(stack.github.owner, plan=stack.github.plan, teams=teams)
    _app_key(state, urls, stack.github.deploy_app, stack.github.owner, github.DEPLOY)


def sign_in(state: State, urls: Urls, stack: Stack) -> None:
    """From now on, commands act as this stack's deploy App in this stack's AWS account, and git acts as ADMIN."""
    hub, region = clients.github(urls.github), stack.aws.region if stack.aws else "us-east-1"
    state.remember("identity", {"token": hub.app_token(stack.github.deploy_app), "region": region})
    if stack.aws:
        state.aws_account.write_text(stack.aws.account)
    environment.aim_git(state, urls, hub.user_token(environment.ADMIN, owner_of=stack.github.owner))


def seed_images(urls: Urls, stack: Stack) -> None:
    """One image is real. The others are placeholders, which have a digest but no program to run a leg with."""
    references = set(stack.outside_images)
    if any(repo.images or repo.grants for repo in stack.repos.values()):
        references.add(base_image.REFERENCE)
    for reference in references:
        if registry.exists(urls.registry, reference):
            continue
        if locate(reference) == locate(base_image.REFERENCE):
            base_image.publish(urls.registry)
        else:
            registry.push(urls.registry, reference, {"placeholder": reference.encode()})


def seed_pulumi(state: State, urls: Urls, stack: Stack, pulumi: Callable[..., object], *, select: bool) -> None:
    """Create the Pulumi stack, and give a dummy value to each setting that has none."""
    config = state.config_file(stack.name)
    if not Backend(state).has(stack.name):
        pulumi("stack", "init", stack.name, *([] if select else ["--no-select"]))
    present = _keys_in(config.read_text())
    missing = [setting for setting in settings_of(stack) if setting.key not in present]
    if missing:
        values = {setting.key: _dummy(state, urls, stack, setting) for setting in missing}
        flags = (f"--{'secret' if each.secret else 'plaintext'}={each.key}={values[each.key]}" for each in missing)
        pulumi("config", "set-all", "--stack", stack.name, *flags)
        dockerhub.grant_settings(state.dockerhub_accounts, values, stack.staging.name)


def _keys_in(config: str) -> set[str]:
    return {key.partition(":")[2] for key in yaml.safe_load(config).get("config") or {}}


def _dummy(state: State, urls: Urls, stack: Stack, setting: Setting) -> str:
    runner_app = stack.github.deploy_app + 1_000_000
    if setting == RUNNER_APP_ID:
        return str(runner_app)
    if setting == RUNNER_APP_PRIVATE_KEY:
        return _app_key(state, urls, runner_app, stack.github.owner, github.RUNNER)
    words = setting.key.lower()
    if "pypi" in words and "token" in words:
        return indexes.TOKENS["testpypi" if "test" in words else "pypi"]
    name = re.sub(r"[^a-z0-9]+", "-", words)
    return f"dummy-{name}-{secrets.token_hex(4)}" if setting.secret else f"sandbox-{name}"


def _app_key(state: State, urls: Urls, app_id: int, owner: str, permissions: dict[str, str]) -> str:
    """Return the private key of an App, which is created the first time."""
    record = f"app-{owner}-{app_id}"
    if not state.recall(record):
        state.remember(record, clients.github(urls.github).create_app(app_id, owner, permissions).private_key)
    return str(state.recall(record))
