"""Hides secrets as GitHub's runner does."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import quote


class Masker:
    """Each line of a secret is a secret too, however short, so a JSON secret hides every brace."""

    def __init__(self, secrets: Iterable[str]) -> None:
        parts = {part.strip() for secret in secrets for part in (secret, *re.split("[\r\n]", secret))}
        self._hidden = sorted({form for part in parts if part for form in _encodings(part)}, key=len, reverse=True)

    def mask(self, text: str) -> str:
        return re.sub("|".join(map(re.escape, self._hidden)), "***", text) if self._hidden else text

    def dropped(self, outputs: Mapping[str, str]) -> list[str]:
        """Return the names of the job outputs that the runner would not pass on."""
        return [name for name, value in outputs.items() if self.mask(value) != value]


def _encodings(value: str) -> Iterator[str]:
    data = value.encode()
    yield from (value, json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe=""))
    yield from (base64.b64encode(data[shift:]).decode() for shift in range(min(3, len(data))))
