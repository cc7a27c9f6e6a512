"""Takes secrets out of what a leg leaves. GitHub masks them in a log, but not in an artifact or an issue."""

import base64
import html
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, quote_plus

_SHORTEST = 4
"""Masking anything shorter, such as the brace on the first line of a JSON key, would hide nothing and spoil much."""
_TELLING = 12
"""This much of a secret is masked wherever it stands."""
_CUT = b"..."
_CREDENTIAL = re.compile(r"(TOKEN|SECRET|PASSWORD|_KEY)$")
_IN_AN_ADDRESS = re.compile(rf"://[^/:@\s]*:([^/@\s]{{{_TELLING},}})@")
"""The password of a private index, as in PIP_INDEX_URL."""
_SHORTEST_EXPORT = 8
"""Most of what is shorter is a version, a number or a switch."""
_ABSOLUTE_PATH = re.compile(r"""(?:\b[A-Za-z]:)?[\\/][^\\/\s:;,'"][^\s:;,'"]*""")


def of_the_job() -> list[str]:
    """Return every secret that this step was given, and the credentials that earlier steps left in its variables."""
    found = [value for name, value in os.environ.items() if _CREDENTIAL.search(name) and len(value) >= _TELLING]
    found += (password for value in os.environ.values() for password in _IN_AN_ADDRESS.findall(value))
    for line in (line for name in ("LEG_SECRETS", "BUILD_SECRETS") for line in os.environ.get(name, "").split("\n")):
        with suppress(ValueError):  # What cannot be read here reaches no leg and no build.
            found.append(str(json.loads(line.partition("=")[2]) or ""))
    return found


def among_exports(values: Iterable[str]) -> list[str]:
    """Return what may be a credential in the values that hooks have exported. Only the runner knows what they masked.

    Paths are spared, since tracebacks and coverage data are full of them.
    """
    spared = (_ABSOLUTE_PATH.sub(_without_a_path, value) for value in values if not os.path.exists(value))  # noqa: PTH110
    return [part for value in spared for part in value.split("\0") if len(part) >= _SHORTEST_EXPORT]


def _without_a_path(found: re.Match[str]) -> str:
    """A tool's folder may be made only later, so it is enough that one above it exists, other than the root."""
    path = Path(found[0])
    return "\0" if any(map(os.path.exists, [path, *path.parents][:-1])) else found[0]


class Masker:
    def __init__(self, secrets: Iterable[str], public: str = "") -> None:
        """What stands in the `public` text is not masked."""
        parts = {part.strip().strip('"') for secret in secrets for part in (secret, *secret.splitlines())}
        self._forms = {form for part in parts if len(part) >= _SHORTEST and part not in public for form in _forms(part)}
        # Every part that has to be masked holds one of these blocks, whole.
        self._blocks: dict[bytes, list[tuple[bytes, int]]] = {}
        for form in self._forms:
            for offset in {*range(0, len(form) - _SHORTEST, _SHORTEST), len(form) - _SHORTEST}:
                self._blocks.setdefault(form[offset : offset + _SHORTEST], []).append((form, offset))

    def __bool__(self) -> bool:
        return bool(self._forms)

    def text(self, text: str) -> str:
        return self.content(text.replace("\0", "").encode(errors="replace")).decode(errors="replace")

    def content(self, data: bytes) -> bytes:
        """A binary file keeps its length, and loses only whole secrets, so that it still opens."""
        if b"\0" in data or not self:
            for form in sorted(self._forms, key=len, reverse=True):
                data = data.replace(form, b"*" * len(form))
            return data
        kept, position = list[bytes](), 0
        for start, end in sorted(self._spans(data)):
            if start > position or not kept:
                kept += [data[position:start], b"***"]
            position = max(position, end)
        return b"".join([*kept, data[position:]])

    def _spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Yield where the data has a secret: whole, a telling part of it, or one end where pytest cut the rest."""
        blocks, ends = self._blocks, dict[tuple[bytes, int], int]()
        for found in (index for index in range(len(data)) if data[index : index + _SHORTEST] in blocks):
            for form, offset in blocks[data[found : found + _SHORTEST]]:
                origin, start, end = found - offset, found, found
                if ends.get((form, origin), 0) > found:
                    continue
                while start > max(0, origin) and data[start - 1] == form[start - 1 - origin]:
                    start -= 1
                while end < min(len(data), origin + len(form)) and data[end] == form[end - origin]:
                    end += 1
                is_head, is_tail = start == origin, end == origin + len(form)
                is_cut = (is_head and data.startswith(_CUT, end)) or (is_tail and data.endswith(_CUT, 0, start))
                if (is_head and is_tail) or is_cut or end - start >= _TELLING:
                    ends[form, origin] = end
                    yield start, end


def _forms(secret: str) -> Iterator[bytes]:
    """Yield the secret as programs write it: escaped for Python, JSON, a shell, a URL or XML, or in base64."""
    raw = secret.encode(errors="replace")
    texts = {secret, repr(raw)[2:-1], quote(raw), quote(raw, safe=""), quote_plus(raw)}
    texts |= {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    texts |= {secret.replace(old, new) for old, new in (('"', '\\"'), ("'", "''"), ("'", "'\"'\"'"))}
    for _ in range(2):  # Python escapes ' only in a string that has " too.
        texts |= {escaped for text in texts for escaped in (repr(text)[1:-1], repr(f'"{text}')[2:-1])}
    for text in texts:
        in_xml = html.escape(text, quote=False)
        in_attribute = in_xml.replace('"', "&quot;")
        for form in (text, in_xml, in_attribute, in_attribute.replace("'", "&apos;"), html.escape(text)):
            yield form.encode(errors="replace")
    # Base64 writes three bytes at a time, so what comes before the secret shifts it in one of three ways.
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(raw)
        for shift in range(3):
            whole = raw[shift:][: (len(raw) - shift) // 3 * 3]
            yield from [encode(whole)] if len(whole) >= _SHORTEST else []
