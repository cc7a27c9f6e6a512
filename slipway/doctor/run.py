"""Runs every check that the ones before it leave possible.

No check can tell whether PyPI accepts a token or a publisher, which only an upload shows. Nor can one tell whether AWS
has capacity, whether other workloads use a quota, whether the AWS credentials or a narrowed GITHUB_TOKEN may create
everything, or whether an Actions policy leaves out someone who needs to start workflows.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from slipway.errors import UserError
from slipway.observe.github import access
from slipway.observe.github.api import APP_VARIABLES, GitHubApi, GitHubError
from slipway.observe.state import StackState
from slipway.spec import Stack
from slipway.spec.folder import Folder
from slipway.spec.load import Source, read_stack
from slipway.spec.problems import Problem, SpecError
from slipway.workflows.derived import needs_tools

from .apps import check_deploy_app, check_other_apps
from .aws import check_aws
from .dockerhub import check_dockerhub
from .finding import Finding, Result, failure, warning
from .image_configs import check_images
from .organization import check_admin_guard, check_admin_teams, check_plan
from .repos import check_organization, check_previews, check_repo, check_tools
from .state import State, check_state

_SIGN_IN = f"Check {', '.join(APP_VARIABLES)}, or GITHUB_TOKEN if you use that: it lasts an hour"


def examine(project: Path, name: str) -> Iterator[tuple[str, Finding]]:
    """Yield each finding with its topic, as soon as it is known."""
    source = read_stack(Folder(project), name)
    if source.problems:
        raise SpecError(source.problems)
    stack, state, api = source.stack, State(), None
    yield from _findings_of("Pulumi", source, check_state(project, stack, state))
    try:
        api = _sign_in(stack)
    except UserError as error:
        yield "GitHub", failure(str(error), _SIGN_IN if isinstance(error, GitHubError) else "")
    told = set()  # Each repo meets the same settings of the organization.
    for check in _github_checks(project, stack, api, state) if api else ():
        for found in _findings_of("GitHub", source, check):
            if found not in told:
                told.add(found)
                yield found
    yield from _findings_of("GitHub", source, check_admin_guard(stack))
    yield from _findings_of("AWS", source, access.account_problems(stack, state.resources or StackState()))
    yield from _findings_of("AWS", source, check_aws(stack))
    yield from _findings_of("Images", source, check_images(stack, api))
    yield from _findings_of("Docker Hub", source, check_dockerhub(stack, state.config, api))


def _sign_in(stack: Stack) -> GitHubApi:
    api = GitHubApi(stack.github.owner)
    api.get(f"/orgs/{api.owner}")  # a bad token shows only when it is used
    return api


def _github_checks(project: Path, stack: Stack, api: GitHubApi, state: State) -> Iterator[Iterable[Result]]:
    yield access.owner_problems(stack, api, state.resources or StackState())
    yield check_deploy_app(stack, api)
    yield check_other_apps(stack, api, state.config)
    yield check_organization(stack, api, state.resources or StackState())
    yield check_plan(stack, api)
    yield check_admin_teams(stack, api)
    if state.resources is None:
        yield [warning("the repos were not checked, since the stack's state could not be read", "See under Pulumi")]
    else:
        if needs_tools(stack):
            yield check_tools(stack, api, state.resources)
        yield from (check_repo(stack, key, api, state.resources) for key in stack.repos)
        yield check_previews(project, stack, api, state.resources)


def _findings_of(topic: str, source: Source, check: Iterable[Result]) -> Iterator[tuple[str, Finding]]:
    """A check that breaks off is a failure, and does not stop the others."""
    try:
        for result in check:
            yield topic, failure(str(source.trace([result])[0]), "") if isinstance(result, Problem) else result
    except GitHubError as error:
        fix = "Give the deploy App the permissions that it lacks, and check the organization's plan"
        yield topic, failure(str(error), fix if error.status == 403 else "Run this again")
    except UserError as error:
        yield topic, failure(str(error), "")
