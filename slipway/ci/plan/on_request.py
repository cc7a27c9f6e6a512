"""What someone typed to run `daily` by hand: which legs, and with which variables. Pure."""

import re
import shlex
from collections.abc import Mapping

from slipway.spec import Repo
from slipway.spec.filters import matches
from slipway.spec.problems import suggest

from ..job import StepError
from .pipelines import has_daily_work, legs_of
from .run_tasks import Occasion

_EXAMPLE = 'SEED=1 ARGS="-k slow"'


def occasion(inputs: Mapping[str, str | None], ref: str, repo: Repo) -> Occasion:
    variables = _variables(inputs.get("env") or "", repo)
    has_a_default = bool(legs_of("daily", repo)) if variables else has_daily_work(repo)
    return Occasion(
        "workflow_dispatch",
        chosen=_chosen(inputs.get("legs") or "", repo, has_a_default=has_a_default),
        variables=variables,
        is_protected=ref.startswith("refs/heads/") and matches(repo.protected, [ref.removeprefix("refs/heads/")]),
    )


def _chosen(typed: str, repo: Repo, *, has_a_default: bool) -> frozenset[str]:
    chosen = frozenset(typed.lower().replace(",", " ").split())
    names = list(dict.fromkeys(each for name, leg in repo.tests.items() for each in (leg.key, name)))
    choices = f"Choose from: {', '.join(names) or 'none'}."
    if unknown := sorted(chosen - {name.lower() for name in names}):
        raise StepError(f"This branch has no leg {', '.join(unknown)}.{suggest(unknown[0], names)} {choices}")
    if not chosen and not has_a_default:
        raise StepError(f"No leg is daily, so name those to run in `legs`. {choices}")
    return chosen


def _variables(typed: str, repo: Repo) -> dict[str, str]:
    """The Actions page has one line for an input, so they are words, with a shell's quotes."""
    words = shlex.shlex(typed, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # A Windows path keeps its backslashes.
    try:
        pairs = [word.partition("=") for word in words]
    except ValueError:
        raise StepError(f"`env` has a quote that does not end. Write it as in {_EXAMPLE}.") from None
    secrets = {name for leg in repo.tests.values() for name in leg.secrets}
    for name, equals, _ in pairs:
        if not (equals and re.fullmatch(r"(?a)(?!\d)\w+", name)):
            raise StepError(f'`env` has "{name}" where NAME=VALUE should be. Quote a value with spaces: {_EXAMPLE}.')
        if name in secrets:
            raise StepError(f"`env` cannot set the secret {name}, since the run's log shows what it is given.")
    return {name: value for name, _, value in pairs}
