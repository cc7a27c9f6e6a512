"""Steps that stay steps, in a leg's `before` or `finally`."""

import re

from slipway.spec.evaluation import text
from slipway.spec.expressions import EMBEDDED, references
from slipway.workflows.emit import literal

from .actions import Setup
from .source import LeftOutError, Map, as_map
from .values import Values, Verdict

_OF_A_RUN = ("github", "runner", "job", "env", "steps", "secrets")
_STATUS = re.compile(r"(?i)\b(success|failure|cancelled|always) *\(")


def is_for_the_run(source: object, contexts: tuple[str, ...] = _OF_A_RUN) -> bool:
    """Whether GitHub could work out this expression in a hook, as it did in the job."""
    words = references(text(source), is_a_condition=True)
    return all(word.partition(".")[0] in contexts and not word.startswith("github.event.inputs") for word in words)


def condition(step: Map, verdict: Verdict | None, *, is_last: bool) -> str:
    """Return the hook's `if`. Without a verdict, the run decides. `finally` runs whatever the result, unless told."""
    if verdict is None:
        source = EMBEDDED.sub(lambda found: found[1].strip(), text(step["if"])).strip()
        return f"success() && ({source})" if is_last and not _STATUS.search(source) else source
    if verdict.if_all_is_well and verdict.after_a_failure:
        return "" if is_last else "always()"
    return "failure()" if verdict.after_a_failure else "success()" * is_last


def hook(step: Map, shared_env: Map, setup: Setup) -> Map:
    """`shared_env` has the job's variables that the leg's `env` cannot hold. A script's step has its `shell`."""
    values, own_env = setup.values, as_map(step.get("env"), "`env`")
    written: Map = {key: text(step[key]) for key in ("name", "id") if key in step and "${{" not in text(step[key])}
    env = {name: kept(name, value, values) for name, value in (shared_env | own_env).items()}
    with values.of_step(own_env):
        if "uses" in step:
            given = {name: kept(name, value, values) for name, value in as_map(step.get("with"), "`with`").items()}
            written |= {"uses": setup.library.pinned(text(step["uses"]), setup.notes), "with": given}
        else:
            written |= {key: kept(key, step.get(key), values) for key in ("shell", "working-directory", "run")}
        may_fail = text(values.plain(step.get("continue-on-error"))) == "true"
    return {key: value for key, value in (written | {"env": env, "continue-on-error": may_fail}).items() if value}


def kept(name: str, value: object, values: Values, contexts: tuple[str, ...] = _OF_A_RUN) -> str:
    """Return the text with each expression worked out, but for those that GitHub can fill in from these contexts."""

    def fill(found: re.Match[str]) -> str:
        words = references(found[0])
        try:
            named = next((word.partition(".")[2] for word in words if word.startswith("matrix.")), name)
            return values.hole(named, literal(text(values.plain(found[0]))))
        except LeftOutError:
            if not (words and is_for_the_run(found[0], contexts)):
                raise
        secrets = (word.partition(".")[2].upper() for word in words if word.startswith("secrets."))
        values.secrets += (each for each in secrets if each != "GITHUB_TOKEN")
        return found[0]

    return EMBEDDED.sub(fill, text(value))
