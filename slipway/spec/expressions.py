"""Finds what the `${{ }}` in a user's text read. This module needs only the standard library."""

import re

STRING = r"'(?:[^']|'')*'"
EMBEDDED = re.compile(rf"\$\{{\{{((?:{STRING}|[^'])*?)\}}\}}", re.DOTALL)


def references(text: str, *, is_a_condition: bool = False) -> list[str]:
    """Return each context that is read, with its properties and in lower case, such as `secrets.token`."""
    sources = [text] if is_a_condition and "${{" not in text else EMBEDDED.findall(text)
    plain = (re.sub(r"\[ *'([\w-]+)' *\]", r".\1", source) for source in sources)
    words = (word for source in plain for word in re.findall(rf"{STRING}|\d[\w.]*|[\w.*-]+ *\(?", source))
    return [word.strip().lower() for word in words if _is_a_reference(word.strip())]


def _is_a_reference(word: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][\w.*-]*", word)) and word not in ("true", "false", "null")
