"""What each pipeline can hold, from the library's file and the stack's terms. Pure."""

from slipway.spec import Leg, Repo
from slipway.spec.legs import with_their_sources

PULL_REQUEST_PIPELINES = ("pr-cpu", "pr-gpu", "pr-gpu-secrets", "pr-docker")
PIPELINES = (*PULL_REQUEST_PIPELINES, "push", "daily", "release", "release-docker")


def legs_of(pipeline: str, repo: Repo) -> dict[str, Leg]:
    """Return the legs that the pipeline can ever run, but for those that it runs only because others wait for them."""
    if pipeline == "release":
        return repo.wheel_legs
    promotes = bool(repo.release and repo.release.images)
    for_forks = repo.legs_for_approved_forks

    def belongs(name: str, leg: Leg) -> bool:
        on_pull_requests = bool({"pr", "merge-queue"} & {*leg.when})
        return {
            "pr-cpu": on_pull_requests and not leg.costly,
            "pr-gpu": on_pull_requests and leg.costly,
            "pr-gpu-secrets": on_pull_requests and name in for_forks,
            "pr-docker": "pr-docker" in leg.when and leg.on_own_image,
            "push": "push" in leg.when or repo.publishing_waits_for(leg),
            "daily": "daily" in leg.when,
            "release-docker": "release" in leg.when and leg.required and leg.on_own_image and promotes,
        }[pipeline]

    return {name: leg for name, leg in repo.tests.items() if belongs(name, leg)}


def helpers_of(pipeline: str, repo: Repo) -> dict[str, Leg]:
    """Return the other legs that the pipeline can run: for their files, or on request.

    A job cannot wait for one in another workflow, so `pr-gpu` can run the hosted legs too.
    """
    own = legs_of(pipeline, repo)
    more = {"daily": repo.tests, "pr-gpu": legs_of("pr-cpu", repo), "release": repo.wheel_sources}.get(pipeline, {})
    names = with_their_sources([*own, *more], repo.tests)
    return {name: leg for name, leg in repo.tests.items() if name in names and name not in own}


def lints(pipeline: str, repo: Repo) -> bool:
    trigger = "pr" if pipeline in ("pr-cpu", "pr-gpu", "pr-docker") else pipeline
    return repo.quality is not None and trigger in repo.quality.when


def stages_images(pipeline: str, repo: Repo) -> bool:
    if "staging" in repo.lost:
        return False
    if not repo.images or pipeline == "push":
        return bool(repo.images and repo.images.publish.push)
    if pipeline == "daily":
        return builds_every_day(repo) or any(leg.on_own_image for leg in repo.tests.values())
    return pipeline in ("pr-docker", "release-docker")


def builds_every_day(repo: Repo) -> bool:
    return bool(repo.images and (repo.images.publish.daily or legs_of("daily", repo)))


def has_a_nightly(repo: Repo) -> bool:
    return bool(repo.release and repo.release.nightly)


def has_daily_work(repo: Repo) -> bool:
    """Without any, `daily` only runs legs on request."""
    return builds_every_day(repo) or has_a_nightly(repo) or bool(legs_of("daily", repo) or own_jobs_of("daily", repo))


def own_jobs_of(pipeline: str, repo: Repo) -> list[str]:
    trigger = {"pr-cpu": "pr", "push": "push", "daily": "daily"}.get(pipeline)
    return [name for name, job in repo.jobs.items() if trigger in job.when]


def checks_packages(pipeline: str, repo: Repo) -> bool:
    return pipeline == "pr-cpu" and bool(repo.release and repo.release.builds_without_a_command)


def exists(pipeline: str, repo: Repo) -> bool:
    """Return whether the pipeline has anything to do."""
    if pipeline.startswith("release"):
        return bool(repo.release and (pipeline == "release" or repo.release.images))
    if pipeline == "daily" and (repo.tests or has_a_nightly(repo)):
        return True
    if pipeline == "pr-docker" or stages_images(pipeline, repo):
        return stages_images(pipeline, repo)
    lints_itself = pipeline in ("pr-cpu", "push") and lints(pipeline, repo)
    return (
        lints_itself or checks_packages(pipeline, repo) or bool(legs_of(pipeline, repo) or own_jobs_of(pipeline, repo))
    )


def call_for(pipeline: str, leg: Leg, repo: Repo, *, staged_in_ecr: bool | None) -> str:
    """Return the job of a stage that runs the leg. Only `ecr` has an AWS identity, and a pool's nodes have theirs.

    `staged_in_ecr` is None in a pipeline that stages no images.
    """
    if leg.pool:
        return "pool"
    own_is_in_ecr = "ecr" in repo.logins if staged_in_ecr is None else staged_in_ecr
    is_in_ecr = own_is_in_ecr if leg.on_own_image else repo.pulls_from_ecr(leg)
    return "ecr" if is_in_ecr and pipeline != "pr-gpu-secrets" else "leg"  # A fork's code gets no OIDC token.
