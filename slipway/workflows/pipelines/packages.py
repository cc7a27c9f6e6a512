"""The jobs of a release or a nightly that build the packages, check them and test them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from slipway.ci.packages.pythons import OTHER_RUNNERS
from slipway.ci.plan.runs import COLLECT, PACKAGE, PACKAGE_JOB, TRIAL_JOB
from slipway.spec.release import Release

from ..actions import PYTHON, command
from ..emit import Inline, Node, Tree, expr
from ..jobs import RUNNER, hosted, outputs
from ..renderer import Renderer
from .planned import Planned
from .publishing import BY_HAND, ON_TAG

_CHECK = command("Check that each file can be published", "check-packages", id="dist")
_REUSE = "Keep what an earlier attempt published"


@dataclass(frozen=True)
class Recipe:
    """The steps in which a release's files and a nightly's differ."""

    builds_first: bool
    """Whether `python -m build` has anything to make."""
    checks: Sequence[Tree]
    """For each job that has added files."""
    first: Sequence[Tree] = ()
    """For the first such job."""
    last: Sequence[Tree] = ()
    """For the last one."""


def for_a_release(config: Release) -> Recipe:
    reuse = [command(_REUSE, "reuse-published", when=ON_TAG)] if config.pypi else []
    stamp = [command("Give this run a version of its own", "stamp-wheels", when=BY_HAND)] if config.pypi else []
    tags = [check_tags(expr("steps.dist.outputs.package"))] if config.images else []
    return Recipe(config.builds_without_a_command, [_CHECK, *reuse], tags, stamp)


def for_a_nightly(config: Release) -> Recipe:
    stamp = command("Give the wheels the nightly's version", "nightly stamp")
    reuse = [command(_REUSE, "nightly reuse")] if config.nightly == "pypi" else []
    return Recipe(any(each.wheels is True for each in config.all_packages.values()), [stamp, _CHECK], last=reuse)


def check_tags(projects: str) -> Tree:
    return command("Check that the images' tags can be released", "check-tags", {"PACKAGE": projects}, when=ON_TAG)


def add_tested_files(jobs: Planned, recipe: Recipe, needs: list[str], unless_failed: Sequence[str]) -> str:
    """Add the jobs that build, try and test every file, and return the one that hands them all on."""
    built = _add_builds(jobs, recipe, needs, unless_failed)
    tried = [_add_trials_elsewhere(jobs, built)] if built == COLLECT else []
    if jobs.renderer.repo.wheel_legs:
        jobs.track("legs", needs=[built], unless_failed=tried)
    return built


def _add_builds(jobs: Planned, recipe: Recipe, needs: list[str], unless_failed: Sequence[str]) -> str:
    renderer = jobs.renderer
    assert renderer.repo.release
    if not renderer.repo.release.builds:
        body = _finishing(renderer, [*_building(renderer), *recipe.checks, *recipe.first, *recipe.last])
        return jobs.add("build", "Build", body, needs=needs, unless_failed=unless_failed)
    first, steps = [], renderer.prepare(python=PYTHON)
    if recipe.builds_first:
        built = [*_building(renderer), *recipe.checks, *recipe.first, _hand_on(renderer, artifact="first-files")]
        body = hosted(built, minutes=60, outputs=outputs("built", "sha256"))
        needs = first = [jobs.add("build", "Build", body, needs=needs, unless_failed=unless_failed)]
        steps.append(fetch(renderer, "build", artifact="first-files"))
    wheels = jobs.track("wheels", needs=needs, unless_failed=() if first else unless_failed)
    has_testers = bool(renderer.repo.release.testers)
    steps += [
        renderer.action("download", {"pattern": "artifacts-wheels-*", "folder": "wheels"}, name="Download the wheels"),
        command("Add the wheels", "collect-wheels"),
        *([command("See which wheels fit a leg in `tested_by`", "match-testers")] if has_testers else []),
        *recipe.checks,
        *recipe.last,
    ]
    body = _finishing(renderer, steps, **outputs("tried", "elsewhere"))
    return jobs.add(COLLECT, "Collect the wheels", body, needs=[*first, wheels])


def _add_trials_elsewhere(jobs: Planned, built: str) -> str:
    renderer, places = jobs.renderer, f"needs.{built}.outputs.elsewhere"
    env = {"LABEL": expr("matrix.runner"), "VERSION": expr("matrix.python")}
    steps = [
        renderer.start("nothing", python=env["VERSION"]),
        renderer.action("download", {"pattern": "dist", "folder": "dist", "merge": True}, name="Download the wheels"),
        command("Try each wheel as its user will", 'try-wheels "$LABEL" "$VERSION"', env) | {"shell": "bash"},
    ]
    strategy = Inline({"fail-fast": False, "matrix": Inline({"include": expr(f"fromJSON({places})")})})
    # The code of a dependency could have written that output, and must not choose a machine of the organization's.
    runner = expr(f"contains(fromJSON('{json.dumps([*OTHER_RUNNERS])}'), matrix.runner) && matrix.runner || '{RUNNER}'")
    body = {"strategy": strategy, **hosted(steps, minutes=60, permissions={}), "runs-on": runner}
    return jobs.add("try", TRIAL_JOB, body, needs=[built], when=f"contains({places}, 'runner')")


def add_check(jobs: Planned) -> None:
    """Add the job in which a pull request meets what a release's build would say."""
    body = hosted([*_building(jobs.renderer), _CHECK, _trial(jobs.renderer)], minutes=60)
    jobs.add(PACKAGE, PACKAGE_JOB, body, after=["plan"], when=jobs.due(PACKAGE))


def _building(renderer: Renderer) -> list[Tree]:
    build = renderer.action("packages", {"command": "build"}, name="Build the packages")
    return [*renderer.prepare(python=PYTHON), build]


def _trial(renderer: Renderer, id: str | None = None) -> Tree:
    return renderer.action("packages", {"command": "try"}, name="Try each file as its user will", id=id)


def _finishing(renderer: Renderer, steps: list[Tree], **more_outputs: Node) -> Tree:
    """The trial runs the code of every dependency, so it comes once the files and their hash have left the job."""
    steps = [*steps, _hand_on(renderer), _trial(renderer, "tried" if more_outputs else None)]
    return hosted(steps, minutes=60, outputs=outputs("built", "sha256") | more_outputs)


def _hand_on(renderer: Renderer, **inputs: str) -> Tree:
    return renderer.action("hand-on", inputs, name="Hand on the files", id="built")


def fetch(renderer: Renderer, job: str, **inputs: str) -> Tree:
    """Return the step that downloads the files that a job handed on, and checks their hash."""
    return renderer.action("fetch", {"sha256": expr(f"needs.{job}.outputs.sha256"), **inputs}, name="Fetch the files")
