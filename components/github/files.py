"""Files on a branch, written in one commit."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import pulumi

from slipway import names
from slipway.dynamic import files as providers

from ..component import Args, Component
from ..providers import DYNAMIC, dynamic_provider


@dataclass(frozen=True, kw_only=True)
class ManagedFilesArgs(Args):
    owner: pulumi.Input[str]
    """The organization. A dynamic provider cannot ask the GitHub provider for it."""
    repository: pulumi.Input[str]
    """The repo's name, without its owner."""
    branch: pulumi.Input[str]
    """A branch that exists."""
    files: Mapping[str, pulumi.Input[str]]
    """The text of each file, by its path from the repo's root. A file that is there already is overwritten."""
    remove_last: Collection[str] = ()
    """The paths that other resources rely on, such as the workflow of a required check. An update that drops one
    removes files in a second commit, after it has deleted whatever depended on this component."""
    pull_request_branch: str | None = None
    """Push to this branch in place of `branch`, and keep one pull request open from it."""
    replaces: Mapping[str, str] = field(default_factory=dict)
    """The text of each file that other resources wrote until now. The first commit removes those not in `files`."""
    overwrites: Mapping[str, str] = field(default_factory=dict)
    """Internal: `declare_platform` gives the live text of hand-written files here, for previews to compare with."""


class _Files(pulumi.dynamic.Resource, module="slipway", name="Files"):
    pass


class _LateRemoval(pulumi.dynamic.Resource, module="slipway", name="LateRemoval"):
    pass


class ManagedFiles(Component):
    """Keeps files on a branch. Each update writes all that differs in one commit, which GitHub signs for an App.

    Its credentials are the GITHUB_APP_* variables or GITHUB_TOKEN, and its address is GITHUB_BASE_URL: a dynamic
    provider cannot use those given to a GitHub provider. Deleting it removes its files, and no others.
    """

    resource: pulumi.CustomResource
    """The resource that commits."""

    def __init__(self, name: str, args: ManagedFilesArgs, opts: pulumi.ResourceOptions | None = None) -> None:
        _check(name, args)
        super().__init__(names.Types.MANAGED_FILES, name, opts)
        provider = self.get_provider(f"{DYNAMIC}:dynamic:Resource") or dynamic_provider()
        place = {"owner": args.owner, "repository": args.repository, "branch": args.branch}
        before = []
        if args.remove_last:
            # This comes first, so that the state knows of each file before it is written.
            late_name, paths = names.late_removal(name, args.remove_last), {"paths": sorted(args.files)}
            before = [_LateRemoval(providers.LateRemoval(), late_name, place | paths, self._child(provider=provider))]
        inputs = {
            "files": dict(args.files),
            "removeLast": sorted(args.remove_last),
            "pullRequestBranch": args.pull_request_branch,
            "replaces": dict(args.replaces) or None,
            "overwrites": dict(args.overwrites) or None,
        }
        self.resource = _Files(providers.Files(), name, place | inputs, self._child(*before, provider=provider))
        self.register_outputs({})


def _check(name: str, args: ManagedFilesArgs) -> None:
    for path in args.files:
        if {"", ".", "..", ".git"} & {*path.split("/")}:
            fix = "Write it from the repo's root, such as docs/index.md"
            raise pulumi.RunError(f'ManagedFiles "{name}": git cannot hold the path "{path}". {fix}')
    if unknown := sorted({*args.remove_last} - {*args.files}):
        raise pulumi.RunError(f'ManagedFiles "{name}": remove_last names {", ".join(unknown)}, which files lacks')
