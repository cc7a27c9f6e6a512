"""The node program with a real Docker engine and registry."""

import os
import secrets
import subprocess
import sys
from types import SimpleNamespace

import pytest

from slipway.node import leader, pulling
from slipway.node.config import Group, Job, NodeError
from slipway.node.container import LegCommand
from slipway.node.waiting import output_of
from slipway.rehearsal.engine import Engine
from slipway.sandbox import base_image
from slipway.sandbox.services import serve_registry
from slipway.sandbox.toolchain import tool
from tests.node.machines import PROJECT, TALK

pytestmark = [pytest.mark.slow, pytest.mark.skipif("DOCKER_HOST" not in os.environ, reason="needs a Docker engine")]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The reference of an image that is only in a registry. Meanwhile `docker` is the real one."""
    folder = tmp_path_factory.mktemp("engine")
    (folder / "docker").symlink_to(tool("docker"))
    url, registry = serve_registry(SimpleNamespace(folder=folder))
    reference = f"{url.removeprefix('http://')}/{base_image.REFERENCE}"
    with pytest.MonkeyPatch.context() as patch, registry:
        patch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
        for name, value in Engine.find().env(folder / "config").items():
            patch.setenv(name, value)
        try:
            base_image.publish(url)
            yield reference
        finally:
            registry.kill()
            subprocess.run(["docker", "rmi", reference], capture_output=True)


@pytest.fixture
def built(image):
    """An image that is on this engine alone, and whose user is not root."""
    name = f"slipway-test-{secrets.token_hex(4)}"
    output_of("docker", "create", "--name", name, image, "true")
    output_of("docker", "commit", "--change", "USER 4321", name, name)
    output_of("docker", "rm", name)
    yield name
    subprocess.run(["docker", "rmi", name], capture_output=True)


def run(checkout, image, *arguments):
    argv = [sys.executable, "-m", "slipway.node.local", "run", "--nodes=2", "--image", image, *arguments]
    env = os.environ | {"PYTHONPATH": str(PROJECT)}
    done = subprocess.run(argv, cwd=checkout, env=env, capture_output=True, text=True, timeout=300)
    return done.returncode, sorted((done.stdout + done.stderr).splitlines())


def test_two_containers_talk(image, tmp_path):
    (tmp_path / "name.txt").write_text("a container")
    status, lines = run(tmp_path, image, "--", "python", "-c", TALK)
    assert (status, lines) == (0, ["[rank 0] total 3 in a container", "[rank 1] total 3 in a container"])


def test_a_failure_of_rank_1_stops_rank_0_and_private_results_become_the_job_s(built, tmp_path):
    write = "umask 077; mkdir out; id -u >out/result.txt"
    end = "[ $NODE_RANK = 1 ] || exec sleep 600; exit 3"
    status, lines = run(tmp_path, built, "--collect=out/*", "--", "bash", "-c", f"{write}; {end}")
    assert (status, lines) == (3, ["slipway-node: rank 1 exited with status 3"])
    results = {path.name: (path.read_text(), path.stat().st_uid) for path in (tmp_path / "out").iterdir()}
    assert results == dict.fromkeys(["result.txt", "result.rank1.txt"], ("4321\n", os.geteuid()))
    assert output_of("docker", "ps", "--all", "--quiet", f"--filter=ancestor={built}") == ""


def test_a_cache_is_the_image_user_s_and_what_it_hides_there_can_be_saved(built, tmp_path):
    (checkout := tmp_path / "checkout").mkdir()
    group = Group(0, [("127.0.0.1", 0)], "token", str(tmp_path))
    command = "import os; assert os.stat('/pip').st_uid == 4321; os.mkdir('/pip/hidden', 0o700)"
    leg = LegCommand(built, ["python", "-c", command], {}, "/workspace", [], caches={"pip": "/pip"})
    assert leader.run(leg, group, checkout) == 0
    assert (tmp_path / "caches/pip/files/hidden").stat().st_mode & 0o777 == 0o777


def test_an_image_is_taken_by_digest_from_a_nearby_repository_and_gets_its_tag(image, tmp_path):
    copy = f"{image.partition('/')[0]}/staging"
    output_of(tool("crane"), "copy", image, f"{copy}:any")
    digest = output_of(tool("crane"), "digest", image).strip()
    mirrored = f"{copy}@{digest}"
    job = Job(staged_in=copy, registry_url="http://{host}")
    try:
        pulled = pulling.pull(image, Group(0, [], "token", str(tmp_path), job=job))
        assert mirrored in pulled.digests
        assert pulling.find(image).id == pulled.id
    finally:
        subprocess.run(["docker", "rmi", mirrored], capture_output=True)


def test_an_image_survives_the_trip_to_another_rank(built, tmp_path):
    here = pulling.find(built)
    pulling.save(here, tmp_path / "image.tar")
    output_of("docker", "rmi", "--no-prune", built)
    with pytest.raises(NodeError):
        pulling.find(here.id)
    there = pulling.load(tmp_path / "image.tar")
    output_of("docker", "rmi", "--no-prune", there.id)
    assert (there.id, there.user) == (here.id, "4321")
