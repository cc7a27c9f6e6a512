"""The jobs with which `daily` publishes a dev version of the commit that it has tested."""

from dataclasses import dataclass

from slipway.ci.plan.stages import OPTIONAL_TRACKS
from slipway.spec.release import Release

from ..actions import command
from ..emit import Inline, Noted, Tree, expr
from ..jobs import hosted, outputs
from ..renderer import READ, Renderer, Reusable, joined
from ..requirements import Environment
from ..stages import passed_on
from . import packages, publishing, uploads
from .planned import Planned

NAME = "slipway-nightly"
ENVIRONMENT = "pypi-nightly"

_TOKEN = {"GITHUB_TOKEN": expr("github.token")}


@dataclass(frozen=True)
class _HandsOnFiles(Reusable):
    built: str = ""
    """The job that outputs their hash."""

    @property
    def on(self) -> Tree:
        sha256 = Inline({"description": "Of the files", "value": expr(f"jobs.{self.built}.outputs.sha256")})
        call = super().on["workflow_call"]
        assert isinstance(call, dict)
        return {"workflow_call": {**call, "outputs": {"sha256": sha256}}}


def add_nightly(jobs: Planned, config: Release) -> None:
    """Add the jobs that follow all of the day's others, so that none of those can replace a file while it is tested.

    Only the schedule gets here, and it runs only on the default branch. A re-run keeps its event and its commit.
    """
    renderer = jobs.renderer
    steps = [renderer.start(), command("See whether this commit is out already", "nightly decide", _TOKEN, id="new")]
    reading = READ | {"statuses": Noted("read", "to see whether the commit has a nightly")}
    jobs.add(
        "new",
        "Is there a new commit",
        hosted(steps, permissions=reading, outputs=outputs("new", "new")),
        needs=["plan", "gate"],
        unless_failed=[job for job in jobs.all if job == "publish" or job.startswith("job-")],
        after=[job for job in jobs.all if job in OPTIONAL_TRACKS],
        when=f"github.event_name == 'schedule' && {jobs.due('whole')}",
    )
    built = jobs.add("nightly", "Nightly build", _build(renderer, config), needs=["new"], when="needs.new.outputs.new")
    uploaded = _add_uploads(jobs, config, built) if config.nightly == "pypi" else []
    jobs.add("nightly-out", "Finish the nightly", _finish(renderer, config, built), needs=[built, *uploaded])


def _build(renderer: Renderer, config: Release) -> Tree:
    """Return the call that does what a release does before it uploads, from a release's plan."""
    jobs = Planned(renderer, "release")
    lint = [jobs.track("lint", needs=["plan"])] if jobs.room.lints else []
    built = packages.add_tested_files(jobs, packages.for_a_nightly(config), ["plan"], lint)
    if jobs.room.calls:
        jobs.gate("All passed")
    callee = _HandsOnFiles(
        NAME,
        "Builds, checks, tries and tests a nightly's wheels, as a release does. It can publish nothing.",
        lambda _: jobs.all,
        secrets=dict.fromkeys(jobs.room.secrets, "From the stack's config"),
        permissions=joined(job["permissions"] for job in jobs.all.values()),
        built=built,
    )
    return renderer.call(callee, {}, passed_on(jobs.room.secrets))


def _add_uploads(jobs: Planned, config: Release, built: str) -> list[str]:
    """Trusted publishing does not work in a called workflow, so these are `daily`'s own."""
    renderer, index = jobs.renderer, publishing.tag_index(jobs.renderer)
    environment = renderer.environment(Environment(ENVIRONMENT, (renderer.repo.default_branch,)))
    only_dev = command("Check that every file is a dev version", "nightly check")
    added = []
    for name in (name for name, package in config.all_packages.items() if package.has_wheels_for_pypi):
        id, what = uploads.suffixes(name)
        body = uploads.upload(renderer, built, name, index, environment, checks=[only_dev])
        added.append(jobs.add(f"upload{id}", f"Upload the nightly{what} to {index.title}", body, needs=[built]))
    return added


def _finish(renderer: Renderer, config: Release, built: str) -> Tree:
    steps = [renderer.start("settings"), packages.fetch(renderer, built)]
    permissions = READ | {"statuses": Noted("write", "to record that the commit has a nightly")}
    if config.nightly == "pypi":
        steps.append(command("Wait for the files", "wait-for-index"))
    if config.nightly == "github" or any(wheels.to == "github" for _, wheels in config.builds.values()):
        steps.append(command("Write the pre-release", "nightly github", _TOKEN))
        permissions["contents"] = Noted("write", "to write the pre-release")
    return hosted([*steps, command("Record it", "nightly record", _TOKEN)], minutes=60, permissions=permissions)
