"""Keys with two spellings reach the rest of Slipway in one."""

import pytest

from slipway.spec import Repo
from slipway.spec.filters import for_path, matches
from slipway.spec.images import Images
from tests.spec.projects import HEAD, mistakes


@pytest.mark.parametrize(
    ("release", "given", "registries"),
    [
        ({"dockerhub": True}, [], ("dockerhub",)),
        ({"dockerhub": True}, ["ghcr"], ("ghcr",)),
        ({"dockerhub": True, "images": True}, [], ()),
    ],
)
def test_dockerhub_is_images_with_a_default_registry(release, given, registries):
    repo = Repo(images={"matrix": "m.yaml", "registries": given}, release=release)
    assert (repo.release.images, repo.images.registries) == (True, registries)


def test_a_mistake_with_dockerhub_names_the_key_that_was_written(tmp_path):
    [only] = mistakes(tmp_path, HEAD + "repos: {a: {release: {dockerhub: true}}}")
    assert only.endswith("repos.a.release.dockerhub: the repo has no `images` to release")


@pytest.mark.parametrize(
    ("keys", "counted", "ignored"),
    [
        ({}, ["m.yaml", "docker/Dockerfile", "docker/Dockerfile.dockerignore", ".dockerignore"], ["src/a.py"]),
        ({"context": "./c++/"}, ["c++/a/b.h"], ["c/a", ".dockerignore"]),
        ({"paths": ["./conda/", "g++.txt", "req*.txt"]}, ["conda/a/b", "g++.txt", "req-a.txt"], ["conda2", "g.txt"]),
        ({"paths": [".", "!docs"]}, ["src/a.py"], ["docs/a.md"]),
        ({"paths": ["v[0-9]+/**"]}, ["v12/a"], ["v/a"]),
        ({"context": "docker", "paths": ["m.yaml", "!**"]}, ["docker/Dockerfile", "m.yaml"], ["docker/README.md"]),
    ],
)
def test_what_counts_as_a_docker_change(keys, counted, ignored):
    images = Images(matrix="m.yaml", **keys)
    assert [path for path in (*counted, *ignored) if matches(images.change_filter, [path])] == counted
    assert Images(**images.model_dump()) == images


@pytest.mark.parametrize("name", ["a", "c++", "!a", "what?", "[id]", "a*b", "back\\slash"])
def test_a_plain_name_selects_itself_and_what_is_in_it(name):
    paths = [name, f"{name}/deep/file", f"{name}x", f"x/{name}", "c", "wha", "i", "axb"]
    assert [path for path in paths if matches(for_path(f"./{name}/"), [path])] == paths[:2]
