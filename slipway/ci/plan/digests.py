"""Resolves the tags of outside images, so that every leg of a run gets the same image."""

import json
import os
import re
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from slipway.spec.image_names import spelled_out

from ..job import tell

_MANIFESTS = ", ".join(
    f"application/vnd.{kind}+json"
    for kind in (
        "oci.image.index.v1",
        "oci.image.manifest.v1",
        "docker.distribution.manifest.list.v2",
        "docker.distribution.manifest.v2",
    )
)
_SECONDS = 20


def pinned(reference: str, *, may_be_private: bool = False) -> str:
    """Return the reference with its digest. Only a leg's own machine may be able to see the image, so this can fail."""
    if "@" in reference:
        return reference
    mirror = urlsplit(os.environ.get("SLIPWAY_REGISTRY_MIRROR", ""))
    host, _, rest = spelled_out(reference, mirror.netloc).partition("/")
    name, _, tag = rest.rpartition(":")
    url = f"{mirror.scheme or 'https'}://{host}/v2/{name}/manifests/{tag}"
    try:
        return f"{reference}@{_digest(url)}"
    except (OSError, HTTPException, LookupError, ValueError) as error:
        level = "debug" if may_be_private else "warning"
        tell(level, f"{reference} cannot be looked up ({error}), so each leg pulls that tag by itself.")
        return reference


def _digest(url: str, token: str = "") -> str:
    """Docker Hub does not count a HEAD request against its limit on pulls."""
    headers = {"Accept": _MANIFESTS} | ({"Authorization": f"Bearer {token}"} if token else {})
    try:
        with urlopen(Request(url, headers=headers, method="HEAD"), timeout=_SECONDS) as reply:
            digest = reply.headers.get("Docker-Content-Digest", "")
    except HTTPError as error:
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', error.headers.get("WWW-Authenticate", "")))
        if token or error.code != 401 or "service" not in challenge:
            raise
        with urlopen(f"{challenge.pop('realm')}?{urlencode(challenge)}", timeout=_SECONDS) as reply:
            answer = json.load(reply)
        return _digest(url, answer.get("token") or answer["access_token"])
    if not re.fullmatch("sha256:[0-9a-f]{64}", digest):
        raise ValueError("the registry gave no digest")
    return str(digest)
