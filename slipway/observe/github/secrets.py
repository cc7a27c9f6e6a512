"""A repo's environments, secrets and variables: what is there already, and what the provider would not notice."""

from slipway import names
from slipway.workflows.requirements import Environment, Requirements

from ..observed import ObservedSecrets
from ..report import Report
from ..state import Kind, RepoState
from .live import LiveRepo


def observe_secrets(live: LiveRepo, required: Requirements, state: RepoState, report: Report) -> ObservedSecrets:
    policy_imports: dict[tuple[str, str, str], str] = {}
    for environment in required.environments:
        if environment.name in live.environments:
            policy_imports |= _observe_environment(live, environment, state, report)
    places = [(secret.environment, secret.name.upper()) for secret in required.secrets]
    edited_at = {place: time for place in places if (time := _last_hand_edit(live, *place, state, report))}
    known = {variable["variableName"] for variable in state.of(Kind.VARIABLE).values()}
    variable_imports = {
        variable.name: f"{live.name}:{variable.name}"
        for variable in required.variables
        if variable.name not in known and variable.name in live.variables
    }
    return ObservedSecrets(variable_imports, policy_imports, edited_at)


def _observe_environment(
    live: LiveRepo, wanted: Environment, state: RepoState, report: Report
) -> dict[tuple[str, str, str], str]:
    """Return the import id of each wanted ref that the environment admits already, and refuse any other ref."""
    name = wanted.name
    deployed = next((item for item in state.of(Kind.ENVIRONMENT).values() if item["environment"] == name), None)
    if deployed is None:
        report.warn(f"the environment {name} exists already, and its reviewers will be replaced")
    elif wanted.reviewers and deployed.get("reviewers") and "required_reviewers" not in live.environments[name]:
        # The provider notices a change of reviewers, but not that all of them have gone.
        teams = ", ".join(wanted.reviewers)
        report.warn(f"the environment {name} has lost its reviewers. Add {teams} in its settings", by_hand=True)

    imports = {}
    allowed = {("branch", ref) for ref in wanted.branches} | {("tag", ref) for ref in wanted.tags}
    for (kind, ref), number in _policies_outside_the_state(live, name, state).items() if allowed else ():
        message = f'the environment {name} also admits the {kind} "{ref}". Remove that in its settings'
        if (kind, ref) in allowed:
            imports[name, kind, ref] = f"{live.name}:{name}:{number}"
        elif deployed is None:
            report.refuse(message)
        else:  # The secrets are there already, so refusing the update would guard nothing.
            report.warn(message, by_hand=True)
    return imports


def _policies_outside_the_state(live: LiveRepo, environment: str, state: RepoState) -> dict[tuple[str, str], int]:
    known = {
        ("tag", item["tagPattern"]) if item.get("tagPattern") else ("branch", item["branchPattern"])
        for item in state.of(Kind.REF_POLICY).values()
        if item["environment"] == environment
    }
    return {policy: number for policy, number in live.policies(environment).items() if policy not in known}


def _last_hand_edit(live: LiveRepo, environment: str | None, name: str, state: RepoState, report: Report) -> str | None:
    """Return when the secret was last overwritten by hand, if ever. Provider 6.13 plans nothing for such an edit."""
    deployed = {
        resource: item
        for resource, item in state.of(Kind.SECRET, Kind.ENVIRONMENT_SECRET).items()
        if (item.get("environment"), item["secretName"]) == (environment, name)
    }
    our_writes = [_as_digits(item.get("updatedAt")) for item in deployed.values()]
    last_write = _as_digits(live.secrets(environment).get(name))
    if last_write and not deployed:
        report.warn(f"the secret {name} exists already, and its value will be replaced")
    elif deployed and all(our_writes) and last_write > max(our_writes):
        report.warn(f"the secret {name} was changed by hand, and will be set back to the stack's value")
        return last_write
    return max((time for resource in deployed if (time := names.split_secret_edit(resource)[1])), default=None)


def _as_digits(time: str | None) -> str:
    """Return a UTC time as 14 digits, since GitHub and the provider punctuate it differently."""
    return "".join(filter(str.isdigit, time or ""))[:14]
