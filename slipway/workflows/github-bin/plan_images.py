"""Checks the image config, sorts its images into waves, and makes each leg due in the wave of its image.

AFTER  YAML: for a target, the target that must pass first
USED   YAML: for each image that legs run on, the first of those legs
RULES  as for plan.py; without it the config is only checked. A job that belongs to a wave has `wave`, and one of:
         on      the image that its legs run on
         builds  the image that it builds, or null for all that no other job of the wave builds
PUSH   "false" when nothing is staged, so that no leg can run

Besides plan.py's outputs, images-N names the other images of wave N.
"""

import json
import os

import images  # First, as it finds PyYAML for a Python that lacks it.
import plan
import yaml
from gen_docker_matrix import mask_proof
from image_config import Image
from job import StepError, output, start, tell

Config = dict[str, Image]


def _earlier(target: str, after: dict[str, str]) -> list[str]:
    return [after[target], *_earlier(after[target], after)] if target in after else []


def _check_order(config: Config, after: dict[str, str]) -> None:
    for target in sorted({*after, *after.values()} - {image.target for image in config.values()}):
        tell("warning", f'The stack\'s images.after names the target "{target}", which no image has.')
    for image in config.values():
        for key, base in images.bases(image, config).items():
            if base.target not in _earlier(image.target, after):
                raise StepError(
                    f"{image.place}: {key} of {image.name} is a tag of {base.name} ({base.place}), which must be built "
                    f"first. Give them different TARGETs, and say so in the stack's images.after."
                )


def _checked_waves() -> tuple[Config, dict[str, int]]:
    """Return the config, and the wave of each image."""
    config, after = images.load(), yaml.safe_load(os.environ.get("AFTER", "{}"))
    _check_order(config, after)
    for image, leg in yaml.safe_load(os.environ.get("USED", "{}")).items():
        images.find(config, image, f"The stack's leg tests.{leg}")
    depths = {name: len(_earlier(image.target, after)) for name, image in config.items()}
    levels = sorted(set(depths.values()))
    return config, {name: levels.index(depth) + 1 for name, depth in depths.items()}


def _with_bases(name: str, config: Config) -> set[str]:
    return {name}.union(*(_with_bases(base.name, config) for base in images.bases(config[name], config).values()))


def _place(rules: dict[str, plan.Rule], reasons: plan.Reasons) -> None:
    config, waves = _checked_waves()
    used: set[str] = set()
    for job, rule in rules.items():
        if "on" not in rule:
            continue
        if waves[rule["on"]] != rule["wave"]:
            reasons[job] = ""
        elif os.environ.get("PUSH") == "false":
            reasons[job] = "this pull request's images are built, but not staged"
        elif reasons[job] is None:
            used |= _with_bases(rule["on"], config)
    for wave in sorted({rule["wave"] for rule in rules.values() if "builds" in rule}):
        builds = {job: rule["builds"] for job, rule in rules.items() if "builds" in rule and rule["wave"] == wave}
        others = [name for name in config if name not in builds.values()]
        for job, own in builds.items():
            names = [name for name in ([own] if own else others) if waves[name] == wave]
            # A run that is due only for some legs builds only what they need.
            wanted = [name for name in names if reasons[job] is None or name in used]
            reasons[job] = None if wanted else reasons[job] if names else ""
            if not own:
                output(f"images-{wave}", mask_proof(" ".join(wanted)))


def main() -> None:
    if "RULES" not in os.environ:
        _checked_waves()
        return
    rules = json.loads(os.environ["RULES"])
    if os.environ.get("BASE_COMMIT") and not images.changed():
        plan.publish(rules, dict.fromkeys(rules, "this pull request leaves the images alone"))
        return
    reasons = plan.decide(rules)
    try:
        _place(rules, reasons)
    except StepError:
        # The jobs that use none of these images still run.
        plan.publish(rules, reasons | {job: "" for job, rule in rules.items() if "wave" in rule})
        raise
    plan.publish(rules, reasons)


if __name__ == "__main__":
    start(main)
