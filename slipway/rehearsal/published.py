"""What the sandbox's registry, indexes and releases hold, read from outside the jobs."""

import re
from collections.abc import Iterator
from typing import Literal

import httpx

from .repo import SandboxRepo
from .results import Published


def read_all(repo: SandboxRepo) -> set[Published]:
    urls = repo.box.urls
    return {
        *_images(repo.http, urls.registry),
        *_packages(repo.http, "pypi", urls.pypi),
        *_packages(repo.http, "testpypi", urls.testpypi),
        *(Published("release", each["tag_name"]) for each in repo.every("/releases") if not each["draft"]),
    }


def _images(client: httpx.Client, url: str) -> Iterator[Published]:
    for repository in client.get(f"{url}/v2/_catalog").raise_for_status().json()["repositories"] or ():
        for tag in client.get(f"{url}/v2/{repository}/tags/list").raise_for_status().json()["tags"] or ():
            reply = client.head(f"{url}/v2/{repository}/manifests/{tag}").raise_for_status()
            yield Published("image", f"{repository}:{tag}", reply.headers["Docker-Content-Digest"])


def _packages(client: httpx.Client, index: Literal["pypi", "testpypi"], url: str) -> Iterator[Published]:
    for name, digest in re.findall(r'([^/"]+)#sha256=(\w+)', client.get(f"{url}/packages/").raise_for_status().text):
        yield Published(index, name, f"sha256:{digest}")
