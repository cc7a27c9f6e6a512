"""Resolves the outside images that legs name to digests, so that a wrong name or a moved tag shows in the preview."""

import os
from urllib.parse import urlsplit

import pulumi
import pulumi_docker as docker

from slipway.spec import Stack, walk
from slipway.spec.image_names import registry_of, spelled_out
from slipway.spec.image_registries import ecr_host

from .report import Report


def registry_mirror() -> str:
    """Return the address that is asked in place of every registry, or nothing."""
    return os.environ.get("SLIPWAY_REGISTRY_MIRROR", "").rstrip("/")


def pin_outside_images(stack: Stack, provider: pulumi.ProviderResource, report: Report) -> dict[str, str]:
    """Return each reference with its digest appended, and refuse each leg whose image cannot be found."""
    pinned = {}
    for reference in sorted(stack.outside_images):
        if registry_of(reference) == ecr_host(stack):
            _leave_to_the_legs(stack, reference, report)
            continue
        name = spelled_out(reference, urlsplit(registry_mirror()).netloc)
        try:
            image = docker.get_registry_image(name=name, opts=pulumi.InvokeOptions(provider=provider))
        except Exception as error:  # The SDK raises nothing narrower.
            reason = str(error).strip().splitlines()[-1].rpartition(": ")[2]
            _leave_to_the_legs(stack, reference, report, f'cannot find "{reference}" ({reason})')
        else:
            pinned[reference] = f"{reference.partition('@')[0]}@{image.sha256_digest}"
    return pinned


def _leave_to_the_legs(stack: Stack, reference: str, report: Report, failure: str = "") -> None:
    """Only a job can see a private image, which another repo of the stack may not even have published yet."""
    users = {path: repo for path, repo, leg in walk.legs(stack) if leg.image == reference}
    for path, repo in users.items():
        place = (*map(str, path), "image")
        if failure and not repo.has_a_login_for(reference):
            report.refuse(f"{failure}. Check the name. If it is private, name its registry in images.private", *place)
        elif "@" in reference:
            continue
        elif path[2] == "release":
            report.refuse("is private, so it cannot be pinned for a release. Add its digest, as in @sha256:...", *place)
        elif failure:
            report.warn(f"{path[1]}: {failure}, so it is taken to be private, and legs follow its tag")
