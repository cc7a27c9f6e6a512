"""Turns the steps of a hook into a composite action, in which they mean what they would in a job."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from slipway.spec.expressions import EMBEDDED, STRING, references

_SECRETS = {
    "id": "slipway",
    "name": "Read the leg's secrets",
    "if": "always()",
    "shell": "bash",
    "env": {"LEG_SECRETS": "${{ inputs.secrets }}"},
    "run": "slipway-ci hook-secrets",
}
"""An action cannot read `secrets`, so its steps read this one's outputs."""
_BY_NAME = r"(?:\.([\w-]+)|\[ *'([\w-]+)' *\])"
_STATUS = r"(success|failure|cancelled|always) *\( *\)"
# In an action, these two tell only of its own steps.
_OF_THE_JOB = {"success": "(job.status == 'success' && success())", "failure": "(job.status == 'failure' || failure())"}


def action(hook: str, steps: list[dict[str, Any]], variables: Mapping[str, str]) -> str:
    """Return the text of action.yml. `variables` has an expression for each one that every step gets."""
    written = [_step(step, variables, is_last=hook == "finally") for step in steps]
    texts = [each for step in written for value in step.values() for each in _texts(value)]
    if any(word.startswith("steps.slipway.") for text in texts for word in references(text)):
        written.insert(0, _SECRETS)
    tree = {
        "name": hook,
        "description": f"The steps of the leg's `{hook}`",
        "inputs": {"secrets": {"description": "One NAME=<JSON string> a line", "default": ""}},
        "runs": {"using": "composite", "steps": written},
    }
    # This JSON is YAML too, which has other escapes beyond 16 bits and allows no control character.
    text = json.dumps(tree, indent=2, ensure_ascii=False)
    return "".join(each if each.isprintable() or each == "\n" else f"\\U{ord(each):08x}" for each in text)


def quoted(text: str) -> str:
    """Return the expression whose value is this text."""
    return "'" + text.replace("'", "''") + "'"


def _texts(value: object) -> list[str]:
    return list(value.values()) if isinstance(value, dict) else [str(value)]


def _step(step: dict[str, Any], variables: Mapping[str, str], *, is_last: bool) -> dict[str, Any]:
    def variable(found: re.Match[str]) -> str:
        return f"({variables[name]})" if (name := found[1] or found[2]) in variables else found[0]

    def in_env(source: str) -> str:
        """A step's `env` cannot read its own entries, and the leg's variables are among those."""
        return _replace(f"env{_BY_NAME}", variable, _with_secrets(source))

    written = {key: _in_expressions(value, in_env if key == "env" else _with_secrets) for key, value in step.items()}
    written["env"] = {name: f"${{{{ {source} }}}}" for name, source in variables.items()} | written.get("env", {})
    if "if" in step or is_last:
        source = _with_secrets(_condition(step.get("if", "always()")))
        written["if"] = f"${{{{ {_whatever_the_result(source) if is_last else source} }}}}"
    return written


def _condition(text: str) -> str:
    return EMBEDDED.sub(lambda found: f"({found[1].strip()})", text).strip()


def _whatever_the_result(source: str) -> str:
    if not re.search(f"(?i){_STATUS}", re.sub(STRING, "", source)):
        return f"always() && ({source})"
    return _replace(_STATUS, lambda found: _OF_THE_JOB.get(found[1].lower(), found[0]), source)


def _with_secrets(source: str) -> str:
    def secret(found: re.Match[str]) -> str:
        name = (found[1] or found[2]).upper()
        return "github.token" if name == "GITHUB_TOKEN" else f"steps.slipway.outputs.{name}"

    return _replace(f"secrets{_BY_NAME}", secret, source)


def _in_expressions(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _in_expressions(each, change) for key, each in value.items()}
    return EMBEDDED.sub(lambda found: f"${{{{{change(found[1])}}}}}", value) if isinstance(value, str) else value


def _replace(pattern: str, change: Callable[[re.Match[str]], str], source: str) -> str:
    """Change each match in an expression, other than in a string or as a property of something else."""
    return re.sub(rf"(?i)(?<![\w.-]){pattern}|{STRING}", lambda m: m[0] if m[0][0] == "'" else change(m), source)
