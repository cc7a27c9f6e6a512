"""Stand-ins for third-party actions. Each refuses an input that the real action lacks."""

from ..job import StandIn, Step, StepError
from . import artifacts, cache, checkout, logins, pypi, setup

STAND_INS: dict[str, StandIn] = {
    "actions/cache/restore": cache.RESTORE,
    "actions/cache/save": cache.SAVE,
    "actions/checkout": checkout.CHECKOUT,
    "actions/download-artifact": artifacts.DOWNLOAD,
    "actions/setup-python": setup.PYTHON,
    "actions/upload-artifact": artifacts.UPLOAD,
    "aws-actions/amazon-ecr-login": logins.ECR,
    "aws-actions/configure-aws-credentials": logins.AWS,
    "docker/login-action": logins.DOCKER,
    "docker/setup-buildx-action": setup.BUILDX,
    "pypa/gh-action-pypi-publish": pypi.PUBLISH,
}


def perform(name: str, action: StandIn, step: Step) -> str:
    if unknown := sorted(set(step.inputs) - set(action.inputs.split())):
        raise StepError(f"{name} has no input {', '.join(unknown)}")
    if missing := [each for each in action.required.split() if not step.inputs.get(each)]:
        raise StepError(f"{name} needs the input {', '.join(missing)}")
    return action.run(step) or ""
