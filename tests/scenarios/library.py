"""The example library, cut down to two images, and what the sandbox holds of it."""

import httpx

PACKAGE = "slipway-example-trainer"

DOCKERFILE = """\
ARG BASE_IMAGE=python:3.12-slim

FROM ${BASE_IMAGE} AS pytorch_stage
ARG PYTHON_VERSION
ENV PYTHON_VERSION=${PYTHON_VERSION}

FROM ${BASE_IMAGE} AS trainer_stage
COPY pyproject.toml README.md /opt/trainer/
COPY src /opt/trainer/src
ARG INSTALL=/opt/trainer
RUN pip install --no-cache-dir ${INSTALL}
"""


def image_config(version):
    return f"""\
- IMAGE_NAME: torch-cpu
  TARGET: pytorch_stage
  TAGS: [acme/pytorch:cpu]
  PYTHON_VERSION: 3.10
- IMAGE_NAME: trainer
  TARGET: trainer_stage
  TAGS: [acme/trainer:{version}, acme/trainer:latest, "ghcr.io/acme/trainer:{{version}}"]
  BASE_IMAGE: acme/pytorch:cpu
"""


def at_version(version):
    """The change that prepares a release."""
    from slipway.sandbox import example

    pyproject = example.files()["pyproject.toml"].decode().replace('version = "0.1.0"', f'version = "{version}"')
    return {
        "pyproject.toml": pyproject,
        "docker/Dockerfile": DOCKERFILE,
        "docker/build_matrix.yaml": image_config(version),
    }


def commit(rehearsal, files, branch="dev"):
    rehearsal.box.github.commit(rehearsal.repo, branch, files, "Prepare a release")


def digest(rehearsal, reference):
    """What the registry serves for a tag."""
    repository, _, tag = reference.rpartition(":")
    reply = httpx.head(f"{rehearsal.box.urls.registry}/v2/{repository}/manifests/{tag}", trust_env=False)
    return reply.headers["Docker-Content-Digest"] if reply.is_success else None


def names(outcome, kind):
    return sorted(item.name for item in outcome.published if item.kind == kind)


def production_images(outcome):
    return [name for name in names(outcome, "image") if name.startswith("docker.io/acme/") and "staging" not in name]


def failed(outcome):
    return {name: job.log for name, job in outcome.unskipped.items() if job.result == "failure"}
