"""What exists in a sandbox, read back from the stand-ins, and what to try next."""

import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from slipway.spec import Stack

from .sandbox import Sandbox

_REPOS_SHOWN = 3


def summary(box: Sandbox, checkouts: Iterable[str] = ()) -> str:
    """`checkouts` are the keys of the repos that came from `--from`."""
    stack = box.stack
    repos = [stack.full_name(key) for key in stack.repos]
    lines = ["", "The sandbox is up. GitHub and AWS are stand-ins on this machine, and every secret is a dummy."]
    for repo in repos[:_REPOS_SHOWN]:
        lines += ["", f"GitHub repo {repo}", *_rows(_repo(box, repo))]
    if len(repos) > _REPOS_SHOWN:
        lines += ["", f"The stack has {len(repos)} repos in all."]
    if stack.aws and (rows := list(_rows(_aws(box)))):
        lines += ["", f"AWS account {stack.aws.account}, {stack.aws.region}", *rows]
    return "\n".join([*lines, "", "Try next:", *_next_steps(box, stack, checkouts)])


def _repo(box: Sandbox, repo: str) -> dict[str, Iterable[str]]:
    def get(path: str) -> Any:
        reply = box.api.get(f"/repos/{repo}/{path}", params={"per_page": 100})
        return [] if reply.status_code == 404 else reply.raise_for_status().json()

    def names(items: Iterable[dict[str, str]]) -> list[str]:
        return [item["name"] for item in items]

    default_branch = box.api.get(f"/repos/{repo}").raise_for_status().json()["default_branch"]
    environments = names(get("environments")["environments"])
    holders = ["actions", *(f"environments/{name}" for name in environments)]
    return {
        "protected branches": names(branch for branch in get("branches") if branch["protected"]),
        "required checks": (
            check["context"]
            for rule in get(f"rules/branches/{default_branch}")
            if rule["type"] == "required_status_checks"
            for check in rule["parameters"]["required_status_checks"]
        ),
        "workflows": (Path(name).stem for name in names(get("contents/.github/workflows"))),
        "environments": environments,
        "secrets": (name for holder in holders for name in names(get(f"{holder}/secrets")["secrets"])),
    }


def _aws(box: Sandbox) -> dict[str, Iterable[str]]:
    templates = box.aws("ec2").describe_launch_templates(MaxResults=200)["LaunchTemplates"]
    roles = box.aws("iam").list_roles()["Roles"]
    return {
        "ECR repositories": (each["repositoryName"] for each in box.aws("ecr").describe_repositories()["repositories"]),
        "functions": (each["FunctionName"] for each in box.aws("lambda").list_functions()["Functions"]),
        "launch templates": [str(len(templates))] if templates else [],
        "roles": [str(len(roles))] if roles else [],
    }


def _rows(rows: dict[str, Iterable[str]]) -> Iterator[str]:
    for label, values in rows.items():
        yield from textwrap.wrap(
            ", ".join(sorted(set(values))),
            width=100,
            initial_indent=f"  {label:<20}",
            subsequent_indent=" " * 22,
            break_on_hyphens=False,
        )


def _next_steps(box: Sandbox, stack: Stack, checkouts: Iterable[str]) -> Iterator[str]:
    project = "" if box.project == Path.cwd() else f" -C {shlex.quote(str(box.project))}"
    unadopted = [stack.repo_name(key) for key in checkouts if key not in stack.repos]
    steps = [
        *(f"sandbox exec{project} -- slipway import {name} --stack {stack.name}" for name in unadopted),
        f"sandbox exec{project} -- pulumi preview  # after an edit of stacks/{stack.name}.yaml",
        *[f"sandbox exec{project} -- git clone https://github.com/{stack.full_name(key)}" for key in stack.repos][:1],
        f"rehearse pr{project}  # run the workflows that were pushed",
        f"sandbox down{project}",
    ]
    return (f"  {_command()} {step}" for step in steps)


def _command() -> str:
    """Return how to type `slipway` here: `make sandbox` does not put it on PATH."""
    script = Path(sys.executable).with_name("slipway")
    if shutil.which("slipway") or not script.exists():
        return "slipway"
    return shlex.quote(os.path.relpath(script) if script.is_relative_to(Path.cwd()) else str(script))
