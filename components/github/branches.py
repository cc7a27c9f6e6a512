"""The protected branches that are named outright, with the managed files on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_github as github

from slipway.names import RepoResources, Types

from ..component import Component


@dataclass(frozen=True, kw_only=True)
class BranchesArgs:
    repository: pulumi.Input[str]
    branches: Sequence[str]
    default_branch: str
    source_branch: pulumi.Input[str]
    """A branch that does not exist yet is cut from this one."""
    files: Mapping[str, Mapping[str, str]]
    """The text of each file, by its branch and its path."""


class Branches(Component):
    """Cuts each branch, commits its files one at a time, and only then makes the default branch the default."""

    def __init__(self, name: str, args: BranchesArgs, opts: pulumi.ResourceOptions) -> None:
        super().__init__(Types.BRANCHES, name, opts)
        self._names, self._args = RepoResources(name), args
        branches = [self._branch(branch) for branch in args.branches]
        # Every branch is cut first, so that none starts from a source that is half written.
        files = [file for branch in args.files for file in self._files(branch, branches)]
        default = github.BranchDefault(
            self._names.default_branch,
            repository=args.repository,
            branch=args.default_branch,
            opts=self._child(*branches, *files, retain_on_delete=True),
        )
        self.resources: list[pulumi.Resource] = [*files, default]
        self.register_outputs({})

    def _branch(self, branch: str) -> pulumi.Resource:
        return github.Branch(
            self._names.branch(branch),
            repository=self._args.repository,
            branch=branch,
            source_branch=self._args.source_branch,
            # Each of these would replace the branch, even `repository` when the repo is only renamed.
            opts=self._child(retain_on_delete=True, ignore_changes=["repository", "source_branch", "source_sha"]),
        )

    def _files(self, branch: str, after: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
        # Each file waits for all those before it, not just the last, so that any two are also deleted in reverse order.
        written: list[pulumi.Resource] = []
        for path, text in self._args.files[branch].items():
            file = github.RepositoryFile(
                self._names.file(branch, path),
                repository=self._args.repository,
                branch=branch,
                file=path,
                content=text,
                overwrite_on_create=True,  # A hand-written file that `overwrite` does not list has been refused.
                opts=self._child(*after, *written, delete_before_replace=True),
            )
            written.append(file)
        return written
