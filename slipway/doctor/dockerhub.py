"""Docker Hub credentials. Its token service says what each may do, so nothing is pushed to find out."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import httpx
import jwt

from slipway.errors import UserError
from slipway.observe.github.api import GitHubApi
from slipway.spec import Stack
from slipway.spec.image_names import repository_of
from slipway.workflows import config_keys
from slipway.workflows.registries import dockerhub
from slipway.workflows.requirements import Setting

from .finding import Finding, failure, ok, warning
from .image_configs import live_images

_USERS = {
    dockerhub.STAGING_TOKEN: dockerhub.STAGING_USER,
    dockerhub.READ_TOKEN: dockerhub.STAGING_USER,
    dockerhub.PRODUCTION_TOKEN: dockerhub.PRODUCTION_USER,
}


@dataclass(frozen=True)
class Login:
    key: str
    user: str
    token: str = field(repr=False)

    def works(self) -> bool:
        return self._ask({}) is not None

    def may(self, action: str, repository: str) -> bool:
        # A read-only token that asks to push is refused outright. Other limits only shorten the list of grants.
        token = self._ask({"scope": f"repository:{repository}:{'pull,push' if action == 'push' else 'pull'}"})
        grants = jwt.decode(token, options={"verify_signature": False}).get("access") if token else None
        return any(grant["name"] == repository and action in grant["actions"] for grant in grants or ())

    def _ask(self, query: Mapping[str, str]) -> str | None:
        url = os.environ.get("SLIPWAY_DOCKERHUB_AUTH_URL", "https://auth.docker.io").rstrip("/") + "/token"
        try:
            reply = httpx.get(
                url, params={"service": "registry.docker.io", **query}, auth=(self.user, self.token), timeout=30
            )
            return (
                None if reply.status_code == httpx.codes.UNAUTHORIZED else str(reply.raise_for_status().json()["token"])
            )
        except httpx.HTTPError as error:
            raise UserError(f"cannot ask Docker Hub at {url}: {error}. Check the network, and try again") from None


def check_dockerhub(stack: Stack, config: Mapping[str, str], api: GitHubApi | None) -> Iterator[Finding]:
    """Repos mostly share their logins, so each is checked once, against all that its repos release to."""
    users_of = _USERS if stack.staging.registry == "dockerhub" else _USERS | {dockerhub.READ_TOKEN: dockerhub.READ_USER}
    users: dict[tuple[Setting, Login], list[str]] = {}
    for setting, key in config_keys.uses(stack):
        if setting in _USERS and key:
            user, token = (config_keys.config_key(stack, each, key, config) for each in (users_of[setting], setting))
            login = Login(token, config.get(user, ""), config.get(token, ""))
            users.setdefault((setting, login), []).append(key)
    released = {key: _released_to(stack, key, api) for key in {key for keys in users.values() for key in keys}}
    for (setting, login), keys in users.items():
        reset = f"then run: {config_keys.set_command(stack, setting, login.key)}"
        if not (login.user and login.token):
            yield warning(f"{login.key} was not checked", f"Set it, and {users_of[setting].key}")
        elif not login.works():
            yield failure(
                f"Docker Hub refuses {login.user} with {login.key}", f"Check the user name, make a new token, {reset}"
            )
        else:
            production = sorted({repository for key in keys for repository in released[key]})
            private = sorted({name for key in keys for name in _pulled_with_the_login(stack, key, released[key])})
            yield from _check_rights(stack, setting, login, production, private, reset)
            if setting == dockerhub.PRODUCTION_TOKEN and stack.staging.registry == "dockerhub":
                yield from _check_promotion(stack.staging.name, login)


def _pulled_with_the_login(stack: Stack, key: str, released: set[str]) -> set[str]:
    repo = stack.repos[key]
    if "dockerhub" not in repo.logins:
        return set()
    return released | _on_docker_hub(leg.image for leg in repo.all_legs.values() if leg.outside)


def _check_promotion(staging: str, login: Login) -> Iterator[Finding]:
    """Docker holds one login for a registry, so the one that pushes a release also reads what was staged."""
    if not login.may("pull", staging):
        text = f"{login.key} cannot pull {staging}, which a release copies its images from"
        yield failure(text, f"Give {login.user} read access to {staging}")


def _check_rights(
    stack: Stack, setting: Setting, login: Login, production: list[str], private: list[str], reset: str
) -> Iterator[Finding]:
    staging = [stack.staging.name] if stack.staging.registry == "dockerhub" else []
    action, needed, forbidden = {
        dockerhub.STAGING_TOKEN: ("push", staging, production),
        dockerhub.READ_TOKEN: ("pull", staging + private, staging + production),
        dockerhub.PRODUCTION_TOKEN: ("push", production, []),
    }[setting]
    if not needed:
        text = f"{login.key} signs in, but no Docker Hub TAGS could be read, so its rights were not checked"
        yield warning(
            text, "Run this again once the default branch has them, or leave dockerhub out of images.registries"
        )
    elif denied := [repository for repository in needed if not login.may(action, repository)]:
        fix = f"Give {login.user} that access and a token that allows it, {reset}"
        yield failure(f"{login.key} cannot {action} {', '.join(denied)}", fix)
    else:
        yield ok(f"{login.key} can {action} {', '.join(needed)}")
    if reached := [repository for repository in forbidden if login.may("push", repository)]:
        text = f"{login.key} can push {', '.join(reached)}, and pull requests can read that token"
        yield failure(text, f"Make a token without that right, {reset}")


def _released_to(stack: Stack, key: str, api: GitHubApi | None) -> set[str]:
    """Return the Docker Hub repositories in the TAGS of the repo's image config, if that can be read."""
    return _on_docker_hub(tag for image in live_images(stack, key, api) for tag in image.tags)


def _on_docker_hub(references: Iterable[str]) -> set[str]:
    repositories = map(repository_of, references)
    return {name.removeprefix("docker.io/") for name in repositories if name.startswith("docker.io/")}
