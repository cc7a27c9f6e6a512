"""The artifacts of rehearsed runs. Each is a folder, ATTEMPT/NAME, in the rehearsal's folder for the run."""

import io
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from flask import Blueprint, Response, request

from .. import views
from ..errors import Refusal
from ..model import Json, Repo
from ..web import R, actor, current_repo, lookup, paginate, world
from .runs import Runs

blueprint = Blueprint("artifacts", __name__)


@dataclass
class Artifacts:
    ids: dict[Path, int] = field(default_factory=dict)


def _view(repo: Repo, folder: Path) -> Json:
    number = world().part(Artifacts).ids.setdefault(folder, world().next_id())
    url = views.repo_url(repo, f"/actions/artifacts/{number}")
    return {"id": number, "url": url, "name": folder.name, "expired": False, "archive_download_url": f"{url}/zip"}


@blueprint.get(f"{R}/actions/runs/<int:number>/artifacts")
def list_artifacts(number: int) -> Response:
    repo = current_repo("actions")
    root = lookup(repo.part(Runs).by_id, number).artifacts
    oldest_first = sorted(root.glob("*/*") if root else (), key=lambda folder: int(folder.parent.name))
    found = [_view(repo, folder) for folder in oldest_first if request.args.get("name") in (None, folder.name)]
    return paginate(reversed(found), "artifacts")


@blueprint.get(f"{R}/actions/artifacts/<int:number>/zip")
def download(number: int) -> Response:
    current_repo("actions")
    if not actor().login:
        raise Refusal(401, "Requires authentication")
    return Response(status=302, headers={"Location": f"{world().url}/_blobs/artifacts/{number}"})


@blueprint.get("/_blobs/artifacts/<int:number>")
def blob(number: int) -> Response:
    folder = lookup({known: folder for folder, known in world().part(Artifacts).ids.items() if folder.exists()}, number)
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for file in filter(Path.is_file, folder.rglob("*")):
            archive.write(file, file.relative_to(folder))
    return Response(data.getvalue(), mimetype="application/zip")
