"""No tag loses a platform. The registry and buildx are real, and they need no engine."""

import json
import os
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from slipway.ci.images import platforms
from slipway.sandbox.services import serve_registry
from slipway.sandbox.toolchain import tool
from tests.ci.steps import step

pytestmark = pytest.mark.slow

OCI = "application/vnd.oci.image"
AMD, ARM, ATTESTATION = "linux/amd64", "linux/arm64", "unknown/unknown"


class Registry:
    def __init__(self, client):
        self.client, self.host = client, client.base_url.netloc.decode()

    def put(self, name, tag, *runs_on):
        """Returns the digest of an image, or for several platforms of an index."""
        images = [self._image(name, tag, each) for each in runs_on]
        return (self._manifest(name, tag, "index", manifests=images) if runs_on[1:] else images[0])["digest"]

    def tags(self, name):
        tags = self.client.get(f"/v2/{name}/tags/list").json().get("tags", ())
        return {tag: self.client.head(f"/v2/{name}/manifests/{tag}").headers["Docker-Content-Digest"] for tag in tags}

    def _image(self, name, tag, runs_on):
        platform = dict(zip(("os", "architecture", "variant"), runs_on.split("/"), strict=False))
        config, described = _described("config", platform | {"author": name, "rootfs": {"type": "layers"}})
        upload = self.client.post(f"/v2/{name}/blobs/uploads/", params={"digest": described["digest"]}, content=config)
        upload.raise_for_status()
        return self._manifest(name, tag, "manifest", config=described, layers=[]) | {"platform": platform}

    def _manifest(self, name, tag, kind, **fields):
        body, described = _described(kind, {"schemaVersion": 2, "mediaType": f"{OCI}.{kind}.v1+json", **fields})
        headers = {"Content-Type": described["mediaType"]}
        self.client.put(f"/v2/{name}/manifests/{tag}", content=body, headers=headers).raise_for_status()
        return described


def _described(kind, data):
    body = json.dumps(data).encode()
    return body, {
        "mediaType": f"{OCI}.{kind}.v1+json",
        "size": len(body),
        "digest": f"sha256:{sha256(body).hexdigest()}",
    }


@pytest.fixture
def registry(tmp_path):
    url, process = serve_registry(SimpleNamespace(folder=tmp_path))
    with process, httpx.Client(base_url=url, trust_env=False) as client:
        yield Registry(client)
        process.kill()


@pytest.fixture
def run(checkout, registry, tmp_path, monkeypatch):
    monkeypatch.setattr(platforms.platform, "machine", lambda: "x86_64")
    checkout.write({"../bin/docker": f'#!/bin/sh\nshift\nexec {tool("docker-buildx")} "$@"\n'})
    (tmp_path / "bin/docker").chmod(0o755)
    tags = [f"{registry.host}/lib:{label}" for label in ("{version}", "latest")]
    checkout.write({"m.yaml": json.dumps([{"IMAGE_NAME": "app", "TAGS": tags}])})
    checkout.write({"staged/app.txt": f"{registry.host}/staging@{registry.put('staging', 'run-7-1-app', AMD)}"})
    checkout.tag("v1.0", "v1.1")
    images = {"config": "m.yaml", "changes": [], "allowed": ["*"], "publish": {"push": ["edge", "other"]}}
    env = {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}", "DOCKER_CONFIG": tmp_path, "RUNNER_TEMP": Path.cwd()}
    env |= {"DOCKER_HOST": f"unix://{tmp_path}/no-engine", "STAGING": f"{registry.host}/staging", "DATE": "20260102"}
    env |= {"GITHUB_RUN_ID": 7, "GITHUB_RUN_ATTEMPT": 1}
    env["INPUTS"] = {"image": "app", "push": True, "repository": "production"}

    def run(*command, ref="tags/v1.1"):
        refs = {"GITHUB_REF": f"refs/{ref}", "GITHUB_REF_NAME": ref.partition("/")[2], "GITHUB_SHA": "abc"}
        return step(*command, settings={"production": True, "images": images}, **env, **refs)

    return run


@pytest.mark.parametrize("command", ["check-platforms", "promote", "build-image"])
def test_a_release_that_would_drop_a_platform_sets_no_tag(run, registry, command):
    before = {"latest": registry.put("lib", "latest", AMD, f"{ARM}/v8", ATTESTATION)}
    ran = run(command)
    assert not ran.ok
    assert "/lib:latest would lose linux/arm64, since its new image is only for linux/amd64." in ran.log
    assert registry.tags("lib") == before


@pytest.mark.parametrize(
    ("there", "ok"), [([AMD], True), ([AMD, ATTESTATION], True), ([ARM], False), ([AMD, f"{AMD}/v3"], False)]
)
def test_only_a_platform_that_the_new_image_lacks_is_a_loss(run, registry, there, ok):
    registry.put("lib", "latest", *there)
    assert run("check-platforms").ok == ok


def test_a_tag_that_a_hotfix_leaves_alone_does_not_stop_it(run, registry):
    latest = registry.put("lib", "latest", AMD, ARM)
    assert run("check-platforms", ref="tags/v1.0").ok
    assert run("promote", ref="tags/v1.0").ok
    assert registry.tags("lib") == {"latest": latest, "1.0": registry.tags("staging")["run-7-1-app"]}


def test_a_push_that_would_drop_a_platform_publishes_once_the_tag_is_deleted(run, registry):
    before = {"other": registry.put("lib", "other", AMD, ARM)}
    assert "delete the tag in its registry" in run("publish", "push", ref="heads/main").log
    assert registry.tags("lib") == before
    registry.client.delete("/v2/lib/manifests/other").raise_for_status()
    assert run("publish", "push", ref="heads/main").ok
    assert registry.tags("lib") == dict.fromkeys(["edge", "other"], registry.tags("staging")["run-7-1-app"])


def test_a_tag_that_cannot_be_pushed_is_not_looked_up(run, checkout, registry):
    checkout.write({"m.yaml": f"- {{IMAGE_NAME: app, TAGS: ['{registry.host}/lib:{'x' * 124}{{version}}']}}"})
    assert run("check-platforms", ref="tags/v1.1.1").ok
    assert "and a tag at most 128" in run("check-tags", ref="tags/v1.1.1").log
