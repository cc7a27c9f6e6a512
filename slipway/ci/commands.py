"""The commands of `slipway-ci`, and the libraries that each needs."""

from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from . import libraries
from .job import StepError, start


class Command(NamedTuple):
    function: str
    """As MODULE:NAME, under slipway.ci. It is called with the command's arguments."""
    libraries: str = ""
    """The name of a file in locks/. Without one, the command has only the standard library."""


COMMANDS = {
    "plan": Command("plan.planning:main", "plan"),
    "stage": Command("plan.stages:main"),
    "gate": Command("plan.gate:main"),
    "wake": Command("plan.waking:main"),
    "delete-older-caches": Command("older_caches:delete"),
    "fetch-files": Command("checkout:fetch"),
    "set-up": Command("checkout:set_up"),
    "read-leg": Command("legs.parts:read"),
    "set-up-leg": Command("legs.parts:set_up"),
    "write-hooks": Command("legs.parts:write_hooks"),
    "hook-secrets": Command("legs.hooks:give_secrets"),
    "leg": Command("legs.in_job:main"),
    "end-leg": Command("legs.parts:end"),
    "hold": Command("legs.hold:main"),
    "leg-here": Command("legs.in_job:for_a_developer"),
    "lint": Command("legs.lint:main"),
    "coverage": Command("reports.coverage:main", "coverage"),
    "coverage-python": Command("reports.coverage_data:choose_python"),
    "report": Command("reports.table:main"),
    "daily-issue": Command("reports.daily_issue:main"),
    "list-images": Command("images.building:list_images", "plan"),
    "build-image": Command("images.building:build_image"),
    "check-tags": Command("images.tag_checks:main", "plan"),
    "check-ecr": Command("images.ecr_repositories:main", "aws"),
    "check-platforms": Command("images.promotion:check_platforms", "plan"),
    "promote": Command("images.promotion:main", "plan"),
    "check-publish": Command("images.publication:check", "plan"),
    "publish": Command("images.publication:publish", "plan"),
    "version": Command("versions:main", "plan"),
    "require-admin": Command("packages.admin_check:main"),
    "choose-pythons": Command("packages.pythons:main", "packages"),
    "build-packages": Command("packages.building:build", "packages"),
    "collect-wheels": Command("packages.building:collect", "packages"),
    "match-testers": Command("packages.testers:main", "plan"),
    "check-packages": Command("packages.checks:main", "packages"),
    "try-packages": Command("packages.trials:main", "packages"),
    "try-wheels": Command("packages.installing:main"),
    "nightly": Command("packages.nightly:main", "packages"),
    "reuse-published": Command("packages.index:reuse", "packages"),
    "stamp-wheels": Command("packages.stamping:main", "packages"),
    "check-publisher": Command("packages.publisher:main", "publisher"),
    "wait-for-index": Command("packages.index:wait"),
    "check-github-release": Command("packages.github_release:check", "plan"),
    "github-release": Command("packages.github_release:main", "plan"),
}


def main(argv: Sequence[str]) -> None:
    start(lambda: _run(*argv))


def _run(name: str = "", *arguments: str) -> None:
    if not (command := COMMANDS.get(name)):
        raise StepError(f'slipway-ci has no command "{name}". It has {", ".join(COMMANDS)}.')
    if command.libraries:
        libraries.enter(command.libraries)
    module, _, function = command.function.partition(":")
    getattr(import_module(f"slipway.ci.{module}"), function)(*arguments)
