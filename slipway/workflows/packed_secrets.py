"""How secrets reach a leg or an image's build: packed into one secret of a reusable workflow, a line for each."""

from collections.abc import Callable, Iterable

from slipway.spec import Repo

from .emit import expr
from .requirements import Setting

BUILD_SECRETS = {"BUILD_SECRETS": "For the images' BUILD.secrets: one NAME=<JSON string> a line"}


def for_builds(repo: Repo) -> list[Setting]:
    names = repo.images.secrets if repo.images else ()
    return [Setting(name, "a secret that image builds use") for name in names if name != "GITHUB_TOKEN"]


def packed(settings: Iterable[Setting], value: Callable[[str], str]) -> str:
    """`value` gives the expression for a secret's JSON from its name."""
    return "".join(f"{setting.key}={expr(value(setting.key.upper()))}\n" for setting in settings)


def build_input(repo: Repo) -> dict[str, str]:
    """Return what an action that may build an image is given. GITHUB_TOKEN is the job's own."""
    lines = [expr("secrets.BUILD_SECRETS")] if for_builds(repo) else []
    if repo.images and "GITHUB_TOKEN" in repo.images.secrets:
        lines.append(f"GITHUB_TOKEN={expr('toJSON(github.token)')}")
    return {"build-secrets": "\n".join(lines)} if lines else {}
