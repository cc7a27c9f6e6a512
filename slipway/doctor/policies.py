"""Whether a repo's Actions policies let its managed workflows start."""

from collections.abc import Iterable, Iterator, Mapping

from slipway.observe.github.live import LiveRepo
from slipway.observe.github.policies import Policies, allowed_events, conflicts
from slipway.workflows.policies import BLOCKED_EVENT

from .finding import Result, failure, warning


def check_policies(live: LiveRepo, stack: str, events: Mapping[str, Iterable[str]]) -> Iterator[Result]:
    """`events` holds what each workflow starts on, by its path."""
    policies = Policies(live.api, live.name).active() if events else None
    if policies is None:
        return
    # An update refuses by itself a policy that stops one of these, and that is reported already.
    guarded = [path for path in events if BLOCKED_EVENT in events[path]]
    for conflict in conflicts(policies, {path: events[path] for path in events if path not in guarded}, stack):
        yield failure(f"{live.name}: {conflict}", "")
    for path in () if live.settings["private"] else guarded:
        lists = [allowed for policy in policies if (allowed := allowed_events(policy, path)) is not None]
        if not any(BLOCKED_EVENT in allowed for allowed in lists) and live.file(live.default_branch, path):
            text = f"{live.name}: no Actions policy lets {path} start on {BLOCKED_EVENT}, so GitHub blocks it"
            yield warning(text, "Run `pulumi up --refresh`, which adds that policy")
