"""Who may pull and push what. The sandbox's registry is open, so the rules of Docker Hub and ECR are applied here."""

import re
from functools import partial

from slipway.spec.image_names import locate
from slipway.workflows.registries.dockerhub import PRODUCTION_TOKEN, READ_TOKEN, STAGING_TOKEN
from slipway.workflows.requirements import Setting

from .iam import Role
from .job import CannotRehearseError, Running, StepError

DOCKER_HUB = "docker.io"
ECR = re.compile(r"\d{12}\.dkr\.ecr\.[a-z0-9-]+\.amazonaws\.com")
ECR_PASSWORD = "rehearsal-ecr-password"

_DOCKER_HUB_TOKENS = (PRODUCTION_TOKEN, STAGING_TOKEN, READ_TOKEN)
_PULL = ("BatchGetImage", "GetDownloadUrlForLayer")
_PUSH = ("BatchCheckLayerAvailability", "InitiateLayerUpload", "UploadLayerPart", "CompleteLayerUpload", "PutImage")


def ecr_host(account: str, region: str) -> str:
    return f"{account}.dkr.ecr.{region}.amazonaws.com"


def log_in(job: Running, host: str, user: str, password: str) -> None:
    if not (user and password):
        raise StepError("Username and password required")
    if ECR.fullmatch(host) and (user, password) == ("AWS", ECR_PASSWORD):
        log_in_to_ecr(job, host, job.role)
    elif host in ("", DOCKER_HUB) and (setting := job.repo.setting_that_holds(password)) in _DOCKER_HUB_TOKENS:
        job.logins[DOCKER_HUB] = partial(_docker_hub_allows, setting, job.repo.stack.staging.name)
    else:
        raise StepError(f"{host or DOCKER_HUB}: unauthorized: incorrect username or password")


def _docker_hub_allows(setting: Setting | None, staging: str, path: str, write: bool) -> bool:
    """Each token is taken to have the scope that Slipway asks the admin to give it."""
    return not write or setting == (STAGING_TOKEN if path == staging else PRODUCTION_TOKEN)


def log_in_to_ecr(job: Running, host: str, role: Role | None) -> None:
    if not role:
        raise StepError("Could not load AWS credentials: no role has been assumed.")
    if not role.allows("ecr:GetAuthorizationToken"):
        raise StepError(f"{role.arn} is not authorized to perform ecr:GetAuthorizationToken")

    def may(path: str, write: bool) -> bool:
        arn = job.repo.ecr_repositories.get(f"{host}/{path}")
        return arn is not None and all(role.allows(f"ecr:{action}", arn) for action in (_PUSH if write else _PULL))

    job.logins[host] = may


def local(job: Running, reference: str) -> str:
    """The reference as the engine knows it: under the address of the sandbox's registry."""
    repository, tag, digest = _split(job, reference)
    return f"{job.repo.registry}/{repository}" + (f"@{digest}" if digest else f":{tag}")


def readable(job: Running, reference: str) -> str:
    """Where the sandbox has the reference, if the job may read it."""
    repository = _split(job, reference)[0]
    host, _, path = repository.partition("/")
    private = repository == f"{DOCKER_HUB}/{job.repo.stack.staging.name}" and job.repo.details["private"]
    if private or ECR.fullmatch(host):
        _require(job, host, path, write=False)
    return local(job, reference)


def source(job: Running, reference: str) -> str:
    """Where to get an image to run or to build on: the job's own, the sandbox's or, online, the real one."""
    if (name := local(job, reference)) in job.images:
        return name
    readable(job, reference)
    repository, tag, digest = _split(job, reference)
    url = f"http://{job.repo.registry}/v2/{repository}"
    reply = job.repo.http.get(f"{url}/manifests/{digest or tag}")
    config = reply.json().get("config") if reply.is_success else None
    # Whatever was built has a history.
    if config and "history" not in job.repo.http.get(f"{url}/blobs/{config['digest']}").json():
        if not job.online:
            raise CannotRehearseError(f"the sandbox has only a placeholder for {repository}:{tag}: use --online")
        return f"{repository}:{tag}"  # Any digest is the placeholder's.
    return reference if job.online and not reply.is_success and not ECR.match(repository) else name


def writable(job: Running, reference: str) -> str:
    """Where to push the reference to."""
    host, _, path = _split(job, reference)[0].partition("/")
    _require(job, host, path, write=True)
    return local(job, reference)


def _require(job: Running, host: str, path: str, write: bool) -> None:
    verb = "push to" if write else "pull from"
    if host not in job.logins:
        raise StepError(f"unauthorized: the job has not logged in to {host}, so it cannot {verb} {path}")
    if not job.logins[host](path, write):
        raise StepError(f"denied: the job's login may not {verb} {host}/{path}")


def _split(job: Running, reference: str) -> tuple[str, str, str]:
    name, _, digest = reference.removeprefix(f"{job.repo.registry}/").partition("@")
    return *locate(name), digest
