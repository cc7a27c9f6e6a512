"""Outside images in the sandbox's registry, which holds each under the name of its real host."""

import gzip
import hashlib
import io
import json
import tarfile
from collections.abc import Mapping

import httpx

from slipway.spec.image_names import locate

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def exists(registry_url: str, reference: str) -> bool:
    repository, tag = locate(reference)
    return httpx.head(f"{registry_url}/v2/{repository}/manifests/{tag}", trust_env=False, timeout=60).is_success


def push(registry_url: str, reference: str, files: Mapping[str, bytes]) -> str:
    """Push an image of one layer that holds `files`, and return its digest. The same files give the same digest."""
    repository, tag = locate(reference)
    layer = _archive(files)
    config = {"architecture": "amd64", "os": "linux", "rootfs": {"type": "layers", "diff_ids": [_digest(layer)]}}
    with httpx.Client(base_url=f"{registry_url}/v2/{repository}", trust_env=False, timeout=60) as client:
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "config": _upload(client, "application/vnd.oci.image.config.v1+json", json.dumps(config).encode()),
            "layers": [_upload(client, "application/vnd.oci.image.layer.v1.tar+gzip", gzip.compress(layer, mtime=0))],
        }
        reply = client.put(f"/manifests/{tag}", json=manifest, headers={"Content-Type": _MANIFEST})
    return reply.raise_for_status().headers["Docker-Content-Digest"]


def _upload(client: httpx.Client, media_type: str, blob: bytes) -> dict[str, object]:
    client.post("/blobs/uploads/", params={"digest": _digest(blob)}, content=blob).raise_for_status()
    return {"mediaType": media_type, "digest": _digest(blob), "size": len(blob)}


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in sorted(files.items()):
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _digest(blob: bytes) -> str:
    return "sha256:" + hashlib.sha256(blob).hexdigest()
