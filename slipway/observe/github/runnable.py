"""Refuses a repo in which GitHub's settings would keep the stack's workflows from doing their work."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain

from slipway.spec import Repo, Stack, library
from slipway.spec.problems import SpecError
from slipway.workflows.derived import DerivedRepo

from ..report import Report
from .allowed_actions import refuse_forbidden_actions, with_local_actions
from .api import GitHubApi, web_url
from .calls import Calls
from .live import LiveRepo
from .policies import policies_of, policies_of_a_new_repo, refuse_conflicts
from .settings import Level, selected_repos
from .workflow_file import FOLDER, WorkflowFile

_RUNNERS = "permissions/self-hosted-runners"
_SUBJECT = "oidc/customization/sub"


def refuse_unrunnable_library(
    stack: Stack, key: str, derived: DerivedRepo, api: GitHubApi, live: LiveRepo | None, report: Report
) -> None:
    """`live` is None for a repo that this update creates."""
    spec, name = stack.repos[key], stack.repo_name(key)
    texts = {path: text for path, text in derived.files.items() if path.startswith(FOLDER)}
    if not texts or (live and live.settings["archived"]):
        return
    workflows = [WorkflowFile(path, text) for path, text in texts.items()]
    refuse_forbidden_workflows(api, name, live, chain(texts.values(), _named_by(spec, derived, api, live)), report)
    policies = policies_of(live, stack.name) if live else policies_of_a_new_repo(api, name)
    refuse_conflicts(policies, workflows, live, report, unused=() if spec.merge_queue else ("merge_group",))
    if spec.uses_pools:
        _refuse_barred_runners(api, name, live, report)
    if live:  # A new repo has issues, and GitHub's default subject whatever the organization's template is.
        refuse_custom_subject(live, {each for role in derived.requirements.roles for each in role.subjects}, report)
        if not live.settings["has_issues"] and _reports_daily_runs(stack, key, live):
            refuse_lack_of_issues(live, "a daily run that fails", report)


def refuse_forbidden_workflows(
    api: GitHubApi, name: str, live: LiveRepo | None, texts: Iterable[str], report: Report
) -> None:
    """Refuse if Actions are off for the repo, or if these workflows use an action that it may not."""
    organization = Level.of_organization(api, report)
    levels = [organization, Level(api, live, report)] if live else [organization]
    settings = [(level, level.read("permissions")) for level in levels]
    enabled_in = settings[0][1].get("enabled_repositories")
    if enabled_in == "none":
        organization.report.refuse(f"{api.owner} has turned GitHub Actions off. Turn them on at {organization.page}")
    elif enabled_in == "selected" and not (live and live.settings["id"] in selected_repos(api, "permissions")):
        fix = "Select it" if live else f"Create {name} with a README, say adopt: true, and select it"
        report.refuse(f"{api.owner} runs GitHub Actions only in selected repos. {fix} at {organization.page}")
    elif settings[-1][1].get("enabled") is False:
        report.refuse(f"{levels[-1].name} has GitHub Actions turned off. Turn them on at {levels[-1].page}")
    refuse_forbidden_actions(settings, texts)


def refuse_custom_subject(live: LiveRepo, subjects: Collection[str], report: Report) -> None:
    """`subjects` are those that the repo's AWS roles trust. PyPI does not look at a token's subject."""
    own = Level(live.api, live, report).read(_SUBJECT) if subjects else {}
    if own.get("use_default", True):
        return
    template = own if own.get("include_claim_keys") else Level.of_organization(live.api, report).read(_SUBJECT)
    keys = template.get("include_claim_keys")
    # `context` is the job's environment, or else its ref.
    fitting = ["context", *(key for key in ("environment", "ref") if all(s.startswith(f"{key}:") for s in subjects))]
    if keys and keys not in [["repo", key] for key in fitting]:
        report.refuse(
            f"{live.full_name} makes its OIDC subject of {', '.join(keys)}, which the stack's AWS roles would not "
            "trust. Make the repo's other roles trust GitHub's default subject, and then run: "
            f"gh api -X PUT repos/{live.full_name}/actions/{_SUBJECT} -F use_default=true"
        )


def refuse_lack_of_issues(live: LiveRepo, news: str, report: Report) -> None:
    fix = f"Turn them on under Features, at {web_url()}/{live.full_name}/settings"
    report.refuse(f"{live.full_name} has issues turned off, so nobody would be told of {news}. {fix}")


def _named_by(spec: Repo, derived: DerivedRepo, api: GitHubApi, live: LiveRepo | None) -> Iterator[str]:
    """Yield the text of all that the entry's `jobs` and hooks run. Nothing is read unless it is asked for."""
    hooks = (step.uses for leg in spec.all_legs.values() for steps in leg.hooks.values() for step in steps)
    own = [f"uses: {uses}" for uses in (*hooks, *(job.uses for job in spec.jobs.values())) if uses]
    [branch] = live.sources_of([spec.default_branch]) if live else [spec.default_branch]
    for calls in Calls(spec, derived.files, api, live).by_pipeline(branch):
        for call in (each for first in calls.values() for each in first.with_inner()):
            if call.workflow and call.is_local:
                own.append(call.workflow.text)
            elif call.workflow:
                yield call.workflow.text
    yield from with_local_actions(own, live, branch) if live else own


def _reports_daily_runs(stack: Stack, key: str, live: LiveRepo) -> bool:
    """The workflow is there for manual runs even if nothing is scheduled, and then it opens no issue."""
    spec = stack.repos[key]
    if spec.grants is not None:
        with suppress(SpecError):  # Such a file is warned of, and runs no leg.
            own = library.read_library(live.content(live.default_branch, library.PATH), library.terms(stack, key))
            spec = spec.model_copy(update={"tests": own.tests})
    triggers = [*(leg.when for leg in spec.tests.values()), *(job.when for job in spec.jobs.values())]
    publishes = (spec.images and spec.images.publish.daily) or (spec.release and spec.release.nightly)
    return bool(publishes) or any("daily" in when for when in triggers)


def _refuse_barred_runners(api: GitHubApi, name: str, live: LiveRepo | None, report: Report) -> None:
    organization = Level.of_organization(api, report)
    setting = organization.read(_RUNNERS).get("enabled_repositories", "all")
    if setting == "all" or (setting == "selected" and live and live.settings["id"] in selected_repos(api, _RUNNERS)):
        return
    text = f"{api.owner} does not let {name} have self-hosted runners, so its pool legs would be refused"
    if setting == "selected" and not live:
        report.warn(f"{text}. After `pulumi up` has created the repo, allow it under Runners, at {organization.page}")
    else:
        report.refuse(f"{text}. Allow it under Runners, at {organization.page}")
