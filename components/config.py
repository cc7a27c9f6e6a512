"""Secrets and user names, from the stack's Pulumi config."""

from collections.abc import Iterator

import pulumi
from pulumi.runtime.config import is_config_secret

from slipway.spec import Stack
from slipway.spec.problems import Problem
from slipway.workflows import config_keys, previews, pypi_tokens
from slipway.workflows.requirements import Setting

_MAX_SECRET_BYTES = 48 * 1024
_OTHER_HUB_TOKENS = ("DOCKERHUB_TOKEN", "DOCKERHUB_STAGING_TOKEN", "DOCKERHUB_READ_TOKEN")


class StackConfig:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._config = pulumi.Config()

    def __contains__(self, key: object) -> bool:
        return self._text(str(key)) is not None

    def get(self, setting: Setting, repo_key: str | None = None) -> pulumi.Output[str]:
        key = config_keys.config_key(self._stack, setting, repo_key, self)
        if self._is_encrypted(key):
            return self._config.require_secret(key)
        return pulumi.Output.from_input(self._config.require(key))

    def problems(self) -> Iterator[Problem]:
        stack = self._stack
        used = {
            config_keys.config_key(stack, setting, repo, self): (setting, repo)
            for setting, repo in config_keys.uses(stack)
        }
        yield from config_keys.config_problems(stack, self, set(filter(self._is_encrypted, used)))
        yield from pypi_tokens.problems(stack, self, self._text)
        for key, (setting, repo_key) in used.items():
            if wrong := self._what_is_wrong(key):
                message = f"{key} {wrong}. Run: {config_keys.set_command(stack, setting, key)}"
                yield Problem(config_keys.asked_for_at(stack, setting, repo_key), message)

    def _what_is_wrong(self, key: str) -> str | None:
        text = self._text(key)
        if text is None:
            return None
        if not text.strip():
            return "is empty"
        if len(text.encode()) > _MAX_SECRET_BYTES:
            return "is larger than GitHub's limit of 48 KB"
        if key.endswith("DOCKERHUB_STAGING_TOKEN") and text == self._text(key.replace("_STAGING", "")):
            return "is the production token too, and pull requests can read it. Give staging a token of its own"
        if key == config_keys.DOCKERHUB_PULL_TOKEN.key and text in map(self._text, _OTHER_HUB_TOKENS):
            return "is another Docker Hub token too, and any job can pull what it can. Make one for public repos alone"
        if key == previews.APP_ID.key and text == str(self._stack.github.deploy_app):
            return "is the deploy App. Use one that can only read"
        return None

    def _text(self, key: str) -> str | None:
        text: str | None = pulumi.runtime.get_config(self._config.full_key(key))
        return text

    def _is_encrypted(self, key: str) -> bool:
        return is_config_secret(self._config.full_key(key))
