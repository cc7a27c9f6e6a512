"""Where an image can be pulled from. ECR is asked only by digest, which Docker checks against the content.

An image is taken from the repo's `trusted` staging repository, else from the mirror, else from its own registry.
"""

import json
import re
import urllib.error
import urllib.parse
import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from typing import Self

from .config import Job

DOCKER_HUB = "registry-1.docker.io"
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


@dataclass(frozen=True)
class Reference:
    host: str
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, digest = text.partition("@")
        host, slash, rest = name.partition("/")
        if not slash or not (re.search("[.:]", host) or host == "localhost"):
            host, rest = DOCKER_HUB, name
        repository, _, tag = rest.partition(":")
        if host in (DOCKER_HUB, "docker.io", "index.docker.io"):
            host, repository = DOCKER_HUB, repository if "/" in repository else f"library/{repository}"
        return cls(host, repository, tag or "latest", digest)

    @property
    def is_in_ecr(self) -> bool:
        return re.fullmatch(r"\d+\.dkr\.ecr\.[\w-]+\.amazonaws\.com", self.host) is not None


def pinned(text: str, job: Job) -> str | None:
    """Return a reference whose pull gives no local name to an image, or None if only a login could find one.

    ECR is the exception. It says nothing without a login, but only the account's owner can put an image there.
    """
    reference = Reference.parse(text)
    if reference.digest or reference.is_in_ecr:
        return text
    digest = _digest_of(reference, job)
    return f"{text}@{digest}" if digest else None


def sources(text: str, job: Job) -> list[str]:
    """Return references to one image, the nearest first. The last is the one that was asked for."""
    reference = Reference.parse(text)
    nearby = [job.staged_in] if job.staged_in else []
    if job.mirror and reference.host == DOCKER_HUB:
        nearby.append(f"{job.mirror}/{reference.repository}")
    if not nearby or reference.is_in_ecr:
        return [text]
    # A mirror's tags can be a day old, so the image's own registry says what a tag means.
    digest = _digest_of(reference, job)
    return [*(f"{repository}@{digest}" for repository in nearby if digest), text]


def _digest_of(reference: Reference, job: Job) -> str | None:
    """Ask with HEAD, which Docker Hub does not count as a pull. A private image gives None."""
    if reference.digest or not job.registry_url:
        return reference.digest or None
    url = f"{job.registry_url.format(host=reference.host)}/v2/{reference.repository}/manifests/{reference.tag}"
    request = urllib.request.Request(url, headers={"Accept": ", ".join(_MANIFEST_TYPES)}, method="HEAD")
    try:
        try:
            return _digest_in_reply(request)
        except urllib.error.HTTPError as refusal:
            token = _anonymous_token(refusal.headers["WWW-Authenticate"] or "", request.type)
            request.add_header("Authorization", f"Bearer {token}")
            return _digest_in_reply(request)
    except (OSError, HTTPException, ValueError, KeyError):
        return None


def _digest_in_reply(request: urllib.request.Request) -> str | None:
    with urllib.request.urlopen(request, timeout=10) as reply:
        digest: str | None = reply.headers["Docker-Content-Digest"]
        return digest


def _anonymous_token(challenge: str, scheme: str) -> str:
    terms = dict(re.findall(r'(\w+)="([^"]*)"', challenge))
    # Another job's note can name the registry, and urllib would as soon read a file of this node's.
    if not terms["realm"].startswith(f"{scheme}://"):
        raise ValueError(f"the registry's token service does not use {scheme}")
    with urllib.request.urlopen(f"{terms.pop('realm')}?{urllib.parse.urlencode(terms)}", timeout=10) as reply:
        return str(json.load(reply)["token"])
