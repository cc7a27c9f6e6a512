"""Checks a project's stacks offline: each alone, against its Pulumi config, and against the others."""

from collections.abc import Iterator
from pathlib import Path

from slipway.errors import UserError
from slipway.spec.folder import Folder
from slipway.spec.load import Source, read_stack
from slipway.spec.problems import LocatedProblem, Problem, SpecError
from slipway.spec.reader import read
from slipway.workflows import config_keys, problems_of


def check_project(project: Path, only: str | None) -> list[str]:
    """Return a line about each stack, or raise a SpecError with every problem."""
    folder = Folder(project)
    every = folder.stack_names()
    names = [only] if only else every
    if not names:
        raise UserError(f"{folder.path} holds no stack file, such as prod.yaml")
    problems: list[LocatedProblem] = []
    sources: dict[str, Source] = {}
    # The other stacks are read even for one, since it may claim a repo of theirs.
    for name in dict.fromkeys([*names, *every]):
        try:
            sources[name] = read_stack(folder, name)
        except SpecError as error:
            problems += error.problems if name in names else ()
    lines = []
    for source in (sources[name] for name in names if name in sources):
        config_problems, note = _check_config(project, folder, source)
        problems += [*source.problems, *config_problems, *source.trace(_shared_repos(source, sources))]
        problems += source.trace(problems_of(source.stack))
        count = len(source.stack.repos)
        lines.append(f"{source.stack.name}: ok, {count} {'repo' if count == 1 else 'repos'}{note}")
    if problems:
        raise SpecError(problems)
    return lines


def _check_config(project: Path, folder: Folder, source: Source) -> tuple[list[LocatedProblem], str]:
    """Missing settings are problems once Pulumi keeps a config file for the stack, and a note until then."""
    stack = source.stack
    file = folder.config_file(stack.name)
    problems: list[LocatedProblem] = []
    try:
        content = _read(file, f"stacks/{file.name}", problems)
        shared = _read(project / "Pulumi.yaml", "Pulumi.yaml", problems) or {}
    except SpecError as error:
        return error.problems, ""
    if content is None:
        commands = [
            f"\n  {config_keys.set_command(stack, setting, setting.key)}" for setting in config_keys.settings_of(stack)
        ]
        return [], "".join([". After `pulumi stack init`, it needs:", *commands]) if commands else ""
    if "environment" in content:
        return problems, ". Its secrets may come from Pulumi ESC, so `pulumi preview` checks them"
    values = _own_config(shared, shared.get("name")) | _own_config(content, shared.get("name"))
    encrypted = {key for key, value in values.items() if isinstance(value, dict) and "secure" in value}
    return [*problems, *source.trace(config_keys.config_problems(stack, values, encrypted))], ""


def _read(file: Path, shown: str, problems: list[LocatedProblem]) -> dict[str, object] | None:
    content = read(file, shown, problems).plain() if file.exists() else None
    return content if isinstance(content, dict) else None


def _own_config(content: dict[str, object], project: object) -> dict[str, object]:
    """Return the config by the keys that the program asks for. Another project's keys keep their prefix."""
    config = content.get("config")
    return {key.removeprefix(f"{project}:"): value for key, value in config.items()} if isinstance(config, dict) else {}


def _shared_repos(source: Source, sources: dict[str, Source]) -> Iterator[Problem]:
    stack = source.stack
    for other in sources.values():
        # The sandbox's repos exist only in its stand-in.
        if other is source or "sandbox" in (stack.name, other.stack.name) or not (source.has_owner and other.has_owner):
            continue
        theirs = {other.stack.full_name(key).lower() for key in other.stack.repos}
        tools, their_tools = (f"{each.github.owner}/{each.tools_repo}".lower() for each in (stack, other.stack))
        if tools in {*theirs, their_tools}:
            message = f"the stack {other.stack.name} manages {tools} too. Give github.tools_repo another name"
            yield Problem(("github", "tools_repo"), message)
        both = " and ".join(sorted((stack.name, other.stack.name)))
        for key in stack.repos:
            if stack.full_name(key).lower() in theirs:
                fix = "Give one of them another github.owner or a github.repo_prefix"
                yield Problem(("repos", key), f"the stacks {both} both manage {stack.full_name(key).lower()}. {fix}")
