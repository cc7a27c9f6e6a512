"""Stops an upload unless the index trusts this job with every package of the release, so that none goes out alone.

PyPI turns a pending publisher into an empty project when it is asked for a token. It holds only one pending
publisher for a workflow and an environment, so asking is also what makes room for the next new name.
"""

import json
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from packaging.utils import canonicalize_name
from pymacaroons import Macaroon  # type: ignore[import-untyped]

from .. import web
from ..index_address import mirrored
from ..job import StepError, setting
from ..release_tag import is_nightly
from . import index

_PROJECT_IDS = 2
"""The number of the caveat that limits a token to projects."""


def main(site: str, environment: str) -> None:
    """`site` is the index's address. The files are in dist/ of the current folder."""
    projects = sorted({canonicalize_name(file.parent.name) for file in Path("dist/pypi").glob("*/*")})
    host, address = urlsplit(site).netloc, mirrored(site)
    workflow = "daily.yaml" if is_nightly() else "release.yaml"
    publisher = f"the repo {setting('GITHUB_REPOSITORY')}, the workflow {workflow} and the environment {environment}"
    token = _token(address)
    if new := [name for name in projects if not index.exists(f"{address}/simple/", name)]:
        raise StepError(
            f"{host} has no project {', '.join(new)}, so nothing is uploaded. At {site}/manage/account/publishing/, "
            f"add a pending publisher for {new[0]} with {publisher}. Then re-run the failed jobs."
            + (" The index takes one such publisher at a time, and each run uses one up." if new[1:] else "")
        )
    if (trusted := _count_projects(token) if token else 0) is not None and trusted < len(projects):
        raise StepError(
            f"{host} trusts this job with {trusted} of the projects {', '.join(projects)}, so nothing is uploaded. "
            f"In the settings of each that lacks it, add a publisher with {publisher}. Then re-run the failed jobs."
        )


def _ask(method: str, url: str, headers: dict[str, str] | None = None, body: bytes | None = None) -> Any:
    return json.loads(web.request(method, url, headers, body) or "{}")


def _token(address: str) -> str | None:
    """Return a token for uploads, or None if the index knows no such publisher."""
    audience = _ask("GET", f"{address}/_/oidc/audience")["audience"]
    login = {"Authorization": f"Bearer {setting('ACTIONS_ID_TOKEN_REQUEST_TOKEN')}"}
    identity = _ask("GET", f"{setting('ACTIONS_ID_TOKEN_REQUEST_URL')}&audience={quote(audience)}", login)["value"]
    body = json.dumps({"token": identity}).encode()
    try:
        return str(_ask("POST", f"{address}/_/oidc/mint-token", {"Content-Type": "application/json"}, body)["token"])
    except StepError as error:
        if "invalid-publisher" not in str(error):
            raise
        return None


def _count_projects(token: str) -> int | None:
    """A token holds its projects' ids but not their names. PyPI means to leave even those out one day."""
    caveats = (json.loads(each.caveat_id) for each in Macaroon.deserialize(token.removeprefix("pypi-")).caveats)
    return next((len(caveat[1]) for caveat in caveats if caveat[0] == _PROJECT_IDS), None)
