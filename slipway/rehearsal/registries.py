"""Who may pull and push what. The sandbox's registry is open, so each real one's rules are applied here."""

import re
from functools import partial

from slipway.spec.image_names import locate
from slipway.spec.image_registries import ecr_names
from slipway.workflows.registries.dockerhub import PRODUCTION_TOKEN, READ_TOKEN, STAGING_TOKEN
from slipway.workflows.registries.ghcr import GHCR_TOKEN
from slipway.workflows.requirements import Setting

from .iam import Role
from .job import CannotRehearseError, Running, StepError

DOCKER_HUB, GHCR = "docker.io", "ghcr.io"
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
    elif host == GHCR and job.repo.setting_that_holds(password) == GHCR_TOKEN:
        job.logins[GHCR] = lambda path, write: True
    elif host == GHCR and password.startswith("ghs_"):
        job.logins[GHCR] = partial(_job_token_allows, job)
    else:
        raise StepError(f"{host or DOCKER_HUB}: unauthorized: incorrect username or password")


def _docker_hub_allows(setting: Setting | None, staging: str, path: str, write: bool) -> bool:
    """Each token is taken to have the scope that Slipway asks the admin to give it."""
    return not write or setting == (STAGING_TOKEN if path == staging else PRODUCTION_TOKEN)


def _job_token_allows(job: Running, path: str, write: bool) -> bool:
    """A job's token reaches the packages of the repo's owner, as far as its `packages` permission goes."""
    level = job.task.permissions.get("packages")
    if write:
        return level == "write" and not job.run.event.untrusted and _is_the_owners(job, path)
    return level in ("read", "write")


def _is_the_owners(job: Running, path: str) -> bool:
    return path.startswith(f"{job.repo.stack.github.owner.lower()}/")


def _is_private(job: Running, host: str, path: str) -> bool:
    """The sandbox keeps no visibility, so the owner's images are private where the stack says that they are."""
    stack = job.repo.stack
    if (host, path) == (DOCKER_HUB, stack.staging.name):
        return bool(job.repo.details["private"])
    kinds = {kind for repo in stack.repos.values() if repo.images for kind in repo.images.private}
    return {DOCKER_HUB: "dockerhub", GHCR: "ghcr"}.get(host) in kinds and _is_the_owners(job, path)


def log_in_to_ecr(job: Running, host: str, role: Role | None) -> None:
    if not role:
        raise StepError("Could not load AWS credentials: no role has been assumed.")
    if not role.allows("ecr:GetAuthorizationToken"):
        raise StepError(f"{role.arn} is not authorized to perform ecr:GetAuthorizationToken")

    def may(path: str, write: bool) -> bool:
        if (arn := job.repo.ecr_repositories.get(f"{host}/{path}")) is None:
            # The real account may have one that others share, and IAM answers before ECR looks for it.
            account, _, _, region, *_ = host.split(".")
            arn = f"arn:aws:ecr:{region}:{account}:repository/{path}"
            return not write and all(role.allows(f"ecr:{action}", arn, {}) for action in _PULL)
        tags = {f"aws:ResourceTag/{key}": value for key, value in job.repo.ecr_tags(arn).items()}
        return all(role.allows(f"ecr:{action}", arn, tags) for action in (_PUSH if write else _PULL))

    job.logins[host] = may


def local(job: Running, reference: str) -> str:
    """Return the reference as the engine knows it: under the address of the sandbox's registry."""
    repository, tag, digest = _split(job, reference)
    return f"{job.repo.registry}/{repository}" + (f"@{digest}" if digest else f":{tag}")


def readable(job: Running, reference: str) -> str:
    """Return where the sandbox has the reference, if the job may read it."""
    host, _, path = _split(job, reference)[0].partition("/")
    if _is_private(job, host, path) or ECR.fullmatch(host):
        _require(job, host, path, write=False)
    return local(job, reference)


def source(job: Running, reference: str) -> str:
    """Return where to get an image to run or to build on: the job's own, the sandbox's or, online, the real one."""
    if (name := local(job, reference)) in job.images:
        return name
    readable(job, reference)
    repository, tag, digest = _split(job, reference)
    url = f"http://{job.repo.registry}/v2/{repository}"
    reply = job.repo.http.get(f"{url}/manifests/{digest or tag}")
    config = reply.json().get("config") if reply.is_success else None
    # Whatever was built has a history.
    is_placeholder = config and "history" not in job.repo.http.get(f"{url}/blobs/{config['digest']}").json()
    if (is_placeholder or not reply.is_success) and _is_shared_in_ecr(job, repository):
        raise CannotRehearseError(f"the sandbox's ECR does not have {repository.partition('/')[2]}:{tag}")
    if is_placeholder:
        if not job.online:
            raise CannotRehearseError(f"the sandbox has only a placeholder for {repository}:{tag}: use --online")
        return f"{repository}:{tag}"  # Any digest is the placeholder's.
    return reference if job.online and not reply.is_success and not ECR.match(repository) else name


def _is_shared_in_ecr(job: Running, repository: str) -> bool:
    """The repo's own images can be missing on AWS too, and its jobs must cope with that."""
    (host, _, path), stack, key = repository.partition("/"), job.repo.stack, job.repo.key
    builds_images = key and (images := stack.repos[key].images) and images.matrix
    own = [stack.staging.name, *(ecr_names(stack, key) if key and builds_images else ())]
    return bool(ECR.fullmatch(host)) and not any(f"{path}/".startswith(f"{name}/") for name in own)


def writable(job: Running, reference: str) -> str:
    """Return where to push the reference to."""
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
