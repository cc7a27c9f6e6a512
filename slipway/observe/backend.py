"""Where a stack's state and key are, by Pulumi's own files. A pull request that changes those waits for an admin."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

import yaml

from slipway.spec import Stack
from slipway.spec.folder import Folder
from slipway.spec.problems import Problem


@dataclass(frozen=True)
class Backend:
    project: str
    bucket: str | None = None
    folder: str = ""
    """The folder in the bucket. It is empty, or ends with a slash."""
    key: str | None = None
    """The KMS key's id, alias or ARN."""
    key_region: str | None = None

    @classmethod
    def read(cls, project: Path, stack: str) -> "Backend":
        settings, config = _load(project / "Pulumi.yaml"), _load(Folder(project).config_file(stack))
        place, _ = _address("s3", (settings.get("backend") or {}).get("url"))
        key, options = _address("awskms", config.get("secretsprovider"))
        bucket, _, folder = place.partition("/")
        return cls(settings["name"], bucket or None, folder and f"{folder}/", key or None, options.get("region"))

    @property
    def is_in_aws(self) -> bool:
        return bool(self.bucket or self.key)

    def problems(self, stack: Stack) -> Iterator[Problem]:
        assert stack.previews
        path = ("previews", "state")
        if stack.previews.state == "pulumi-cloud":
            if self.bucket:
                yield Problem(path, "Pulumi.yaml keeps the state in S3. Say state: s3")
            if self.key and not stack.aws:
                yield Problem(path, "previews reach the stack's KMS key through a role, so it needs an aws section")
            return
        if not self.bucket:
            yield Problem(path, "previews find the bucket in Pulumi.yaml. Add there: backend: {url: s3://BUCKET}")
        if not self.key:
            command = f"pulumi stack change-secrets-provider --stack {stack.name} awskms://alias/NAME"
            yield Problem(path, f"previews can decrypt this stack's secrets only with KMS. Run: {command}")


def _load(file: Path) -> dict[str, Any]:
    return (yaml.safe_load(file.read_bytes()) or {}) if file.exists() else {}


def _address(scheme: str, url: str | None) -> tuple[str, dict[str, str]]:
    """Return what follows the scheme, and the query. A key's ARN is no valid host, so urlsplit cannot do this."""
    if not url or not url.startswith(f"{scheme}://"):
        return "", {}
    place, _, query = url.removeprefix(f"{scheme}://").partition("?")
    return place.strip("/"), dict(parse_qsl(query))
