"""What a stack needs from its Pulumi config, and whether it has it."""

import shlex
from collections.abc import Container, Iterator

from slipway.spec import Stack
from slipway.spec.problems import KeyPath, Problem

from . import previews, requirements_of
from .pipelines.publishing import PackageToken
from .requirements import Setting

RUNNER_APP_ID = Setting("RUNNER_APP_ID", "the id of the runner controller's GitHub App", secret=False)
RUNNER_APP_PRIVATE_KEY = Setting("RUNNER_APP_PRIVATE_KEY", "the private key of the runner controller's GitHub App")
RUNNER_WEBHOOK_SECRET = Setting("RUNNER_WEBHOOK_SECRET", "a long random text that signs GitHub's webhooks")
DOCKERHUB_PULL_TOKEN = Setting("DOCKERHUB_PULL_TOKEN", 'a Docker Hub token with the scope "Public Repo Read-only"')

APP_SETTINGS = {
    "runner": (RUNNER_APP_ID, RUNNER_APP_PRIVATE_KEY),
    "preview": (previews.APP_ID, previews.APP_PRIVATE_KEY),
}
"""The settings that hold each App's id and private key. The deploy App's come from the environment."""


def uses(stack: Stack) -> Iterator[tuple[Setting, str | None]]:
    """Yield each setting that the stack reads, with the key of the repo that reads it."""
    if stack.pools:
        yield from ((setting, None) for setting in (RUNNER_APP_ID, RUNNER_APP_PRIVATE_KEY, RUNNER_WEBHOOK_SECRET))
        if stack.runners and stack.runners.dockerhub_username:
            yield DOCKERHUB_PULL_TOKEN, None
    yield from ((setting, None) for setting in previews.settings_of(stack))
    for key in stack.repos:
        required = requirements_of(stack, key)
        values = [*(secret.value for secret in required.secrets), *(variable.value for variable in required.variables)]
        yield from ((value, key) for value in values if isinstance(value, Setting))


def settings_of(stack: Stack) -> list[Setting]:
    """Return the settings that the config must have."""
    settings = (setting.shared if isinstance(setting, PackageToken) else setting for setting, _ in uses(stack))
    return list({setting.key: setting for setting in settings}.values())


def config_key(stack: Stack, setting: Setting, repo_key: str | None, given: Container[str]) -> str:
    """A repo's own value wins over the shared one, and follows the repo through a rename."""
    owners = (repo_key, stack.repos[repo_key].renamed_from) if repo_key else ()
    key = next((own for owner in owners if owner and (own := f"{owner}.{setting.key}") in given), setting.key)
    if key not in given and isinstance(setting, PackageToken):
        return config_key(stack, setting.shared, repo_key, given)
    return key


def set_command(stack: Stack, setting: Setting, key: str) -> str:
    options = ["--secret"] if setting.secret else []
    command = shlex.join(["pulumi", "config", "set", *options, "--stack", stack.name, key])
    # Pulumi's prompt reads one line, and a key has many.
    is_a_private_key = any(setting == private_key for _, private_key in APP_SETTINGS.values())
    return f"{command} < private-key.pem" if is_a_private_key else command


def config_problems(stack: Stack, given: Container[str], encrypted: Container[str]) -> Iterator[Problem]:
    """Yield one problem for each key that is missing, or that holds a secret in the clear."""
    seen = set()
    for setting, repo_key in uses(stack):
        key = config_key(stack, setting, repo_key, given)
        if key in seen or key in (encrypted if setting.secret else given):
            continue
        seen.add(key)
        fault = "is stored in the clear. Replace it at its source, then run" if key in given else "is not set. Run"
        message = f"{key} ({setting.purpose}) {fault}: {set_command(stack, setting, key)}"
        yield Problem(asked_for_at(stack, setting, repo_key), message)


def asked_for_at(stack: Stack, setting: Setting, repo_key: str | None) -> KeyPath:
    if repo_key is None:
        return ("previews",) if setting in previews.settings_of(stack) else ("runners",)
    repo = stack.repos[repo_key]
    if repo.grants and setting.key.upper() in map(str.upper, repo.grants.secrets):
        return ("repos", repo_key, "grants", "secrets")
    for leg in repo.tests.values():
        if setting.key.upper() in map(str.upper, leg.secrets):
            return ("repos", repo_key, "tests", leg.key, "secrets")
    for name, job in repo.jobs.items():
        if setting.key.upper() in map(str.upper, job.secrets.values()):
            return ("repos", repo_key, "jobs", name, "secrets")
    if repo.images and setting.key in repo.images.secrets:
        return ("repos", repo_key, "images", "secrets")
    if setting.key == repo.checkout.token:
        return ("repos", repo_key, "checkout", "token")
    is_for_builds_or_legs = setting.key.startswith(("DOCKERHUB_STAGING_", "DOCKERHUB_READ_"))
    return ("repos", repo_key, "release" if repo.release and not is_for_builds_or_legs else "images")
