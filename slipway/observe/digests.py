"""Resolves the outside images that legs name to digests, so that a wrong name or a moved tag shows in the preview."""

import os
from urllib.parse import urlsplit

import pulumi
import pulumi_docker as docker

from slipway.spec import Stack, walk
from slipway.spec.image_names import spelled_out

from .report import Report


def registry_mirror() -> str:
    """Return the address that is asked in place of every registry, or nothing."""
    return os.environ.get("SLIPWAY_REGISTRY_MIRROR", "").rstrip("/")


def pin_outside_images(stack: Stack, provider: pulumi.ProviderResource, report: Report) -> dict[str, str]:
    """Return each reference with its digest appended, and refuse each leg whose image cannot be found."""
    pinned = {}
    for reference in sorted(stack.outside_images):
        name = spelled_out(reference, urlsplit(registry_mirror()).netloc)
        try:
            image = docker.get_registry_image(name=name, opts=pulumi.InvokeOptions(provider=provider))
        except Exception as error:  # The SDK raises nothing narrower.
            reason = str(error).strip().splitlines()[-1].rpartition(": ")[2]
            message = f'cannot find "{reference}" ({reason}). Check the name; the image must be public'
            for path in dict.fromkeys(path for path, _, leg in walk.legs(stack) if leg.image == reference):
                report.refuse(message, *map(str, path), "image")
        else:
            pinned[reference] = f"{reference.partition('@')[0]}@{image.sha256_digest}"
    return pinned
