"""The providers behind `ManagedFiles`.

`Files` writes a branch's changes in one commit. But Pulumi deletes last, so a file that something depends on, such as
the workflow of a required check, must outlive that commit. A `LateRemoval` stands for such files. When one of them is
dropped, `Files` removes nothing, and Pulumi deletes the `LateRemoval` after its dependants, which removes all that is
no longer wanted.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pulumi.dynamic import CheckResult, CreateResult, DiffResult, ReadResult, UpdateResult
from pulumi.runtime.rpc import UNKNOWN

from slipway import names
from slipway.errors import UserError
from slipway.observe.github.api import GitHubApi
from slipway.observe.github.commits import Head, LiveBranch, Wanted, patiently

from .commits import RulesError, existing_head, push
from .provider import GitHubProvider, Properties
from .pulls import Proposal

_INPUTS = ("owner", "repository", "branch", "files", "removeLast", "pullRequestBranch")

# Pulumi tells `delete` only what a resource was, but shows this process every declared resource before it deletes
# any. So these are the `Files` that the program declares now, by their id, which names the repo and the branch.
_declared: dict[str, list[Properties]] = defaultdict(list)
# A refresh asks for a diff too, against the old inputs. Only what the program declares is checked first.
_checked: set[tuple[str, str]] = set()


class _OnABranch(GitHubProvider):
    def _id(self, props: Properties) -> str:
        """Return `NUMBER:BRANCH`. A repo keeps its number when it is renamed."""
        with self.github(props["owner"]) as api:
            for _ in patiently():
                if repo := _repo(api, props):
                    return f"{repo['id']}:{props['branch']}"
            raise UserError(f"there is no {props['owner']}/{props['repository']} that these credentials can see")

    def _diff(self, id_: str, olds: Properties, news: Properties, inputs: Iterable[str]) -> DiffResult:
        changed = [key for key in inputs if olds.get(key) != news.get(key)]
        moved = [key for key in changed if key == "branch"]
        if {"owner", "repository"} & {*changed} and UNKNOWN not in (news["owner"], news["repository"]):
            with self.github(news["owner"]) as api:
                repo = _repo(api, news)
            # In a preview, the new name of a repo that is about to be renamed leads nowhere, or is only a redirect.
            if repo and repo["name"].lower() == news["repository"].lower() and repo["id"] != _repo_id(id_):
                moved.append("repository")
        if moved:
            return DiffResult(changes=True, replaces=moved, delete_before_replace=False)
        # Left to find the changes itself, Pulumi shows only those. Told that there are some, it prints every file.
        return DiffResult(changes=None if changed else False, replaces=[])


class Files(_OnABranch):
    """Beside its inputs it keeps `commit`, the last that it pushed, and what it knows of its pull request.

    `removing` holds the blob of each file that the pull request removes. Another blob at that path is someone else's,
    who may have written it after the merge. `proposed` lists what it has written only in a pull request, so that a
    file there may be someone else's too.
    """

    def check(self, _olds: Properties, news: Properties) -> CheckResult:
        _checked.add((news["repository"], news["branch"]))
        return CheckResult(news, [])

    def diff(self, id_: str, olds: Properties, news: Properties) -> DiffResult:
        result = self._diff(id_, olds, news, _INPUTS)
        if not result.replaces and (news["repository"], news["branch"]) in _checked:
            _declared[id_].append(news | {key: olds[key] for key in ("commit", "proposed") if key in olds})
        return result

    def create(self, props: Properties) -> CreateResult:
        id_ = self._id(props)
        return CreateResult(id_, self._write(id_, {"files": props.get("replaces", {})}, props))

    def update(self, id_: str, olds: Properties, news: Properties) -> UpdateResult:
        return UpdateResult(self._write(id_, olds, news))

    def read(self, id_: str, props: Properties) -> ReadResult:
        with self.github(props["owner"]) as api:
            branch, commit = _branch(api, props), props.get("commit")
            head = branch.head(_paths(props))
            if head and head.changes_for(props["files"]) and branch.is_behind(head, commit):
                head = branch.head_since(commit, _paths(props))
            if head is None:
                return ReadResult("", {})
            wanted = dict.fromkeys(_unremoved(head, props)) | props["files"]
            source, changes = props.get("pullRequestBranch"), head.changes_for(wanted)
            if props.get("proposed"):
                props = props | {"proposed": _unmerged(head, props)}
            if not changes:
                return ReadResult(id_, props | {"removing": {}} if source else props)
            if source and Proposal(branch, source).is_current(wanted, changes):
                return ReadResult(id_, props)
            ours = {p: blob for p, blob in head.blobs.items() if p in wanted and p not in props.get("proposed", ())}
            live = {path: branch.text(blob) if path in changes.paths else wanted[path] for path, blob in ours.items()}
        # A preview shows the difference between the old inputs and the new, so the old must be what is live.
        inputs = {key: props[key] for key in _INPUTS if key in props} | {"files": live}
        return ReadResult(id_, props | inputs, inputs)

    def delete(self, id_: str, props: Properties) -> None:
        with self.github(props["owner"]) as api:
            repo, branch = _repo(api, props), _branch(api, props)
            if not repo or repo["id"] != _repo_id(id_) or repo["archived"] or not (head := branch.head(_paths(props))):
                return
            unwanted = _undeclared(id_, [*props["files"], *_unremoved(head, props)], _unmerged(head, props))
            source = props.get("pullRequestBranch")
            try:
                push(branch, unwanted, props.get("commit"))
            except RulesError:
                Proposal(branch, source or names.pull_request_branch(branch.name)).keep_current(unwanted)
            else:
                if source and not _declared[id_]:
                    Proposal(branch, source).withdraw()

    def _write(self, id_: str, olds: Properties, news: Properties) -> Properties:
        source, former_source = news.get("pullRequestBranch"), olds.get("pullRequestBranch")
        is_too_early_to_remove = not source and any(path not in news["files"] for path in olds.get("removeLast", ()))
        dropped, unmerged = [] if is_too_early_to_remove else [*olds["files"]], []
        outs = {key: news[key] for key in _INPUTS if key in news} | {"repositoryId": _repo_id(id_)}
        with self.github(news["owner"]) as api:
            branch = _branch(api, news)
            if olds.get("proposed") or olds.get("removing"):
                head = existing_head(branch, dict.fromkeys(_paths(olds)), None)
                dropped, unmerged = [*dropped, *_unremoved(head, olds)], _unmerged(head, olds)
            wanted = {**_undeclared(id_, dropped, unmerged), **news["files"]}
            if source:
                head = Proposal(branch, source).keep_current(wanted)
                changes = head.changes_for(wanted)
                outs["removing"] = {path: head.blobs[path].sha for path in changes.removed}
                outs["proposed"] = sorted({*unmerged, *({*changes.paths} - {*dropped})})
            else:
                if commit := push(branch, wanted, olds.get("commit")) or olds.get("commit"):
                    outs["commit"] = commit
                if never_written := [path for path in unmerged if path not in wanted]:
                    outs["proposed"] = never_written
            if former_source and former_source != source:
                Proposal(branch, former_source).withdraw()
        _declared[id_].append(outs)
        return outs


class LateRemoval(_OnABranch):
    """Its `paths` are those of all the branch's files. It writes nothing until it is deleted."""

    def diff(self, id_: str, olds: Properties, news: Properties) -> DiffResult:
        return self._diff(id_, olds, news, ("owner", "repository", "branch", "paths"))

    def create(self, props: Properties) -> CreateResult:
        return CreateResult(self._id(props), props)

    def update(self, id_: str, olds: Properties, news: Properties) -> UpdateResult:
        return UpdateResult(news)

    def delete(self, id_: str, props: Properties) -> None:
        if not _declared[id_]:
            return  # The `Files` have been deleted too, and have removed everything.
        files = _declared[id_][-1]
        unwanted = _undeclared(id_, props["paths"], files.get("proposed", ()))
        if unwanted and not files.get("pullRequestBranch"):
            with self.github(files["owner"]) as api:
                push(_branch(api, files), unwanted, files.get("commit"))


def _undeclared(id_: str, paths: Iterable[str], never_written: Iterable[str]) -> Wanted:
    """Return the removal of these files, but for those that a resource still declares, or that were never ours."""
    kept = {*never_written, *(path for each in _declared[id_] for path in each["files"])}
    return dict.fromkeys(path for path in paths if path not in kept)


def _paths(props: Properties) -> list[str]:
    return [*props["files"], *props.get("removing", ())]


def _unremoved(head: Head, props: Properties) -> list[str]:
    """Return the paths that the pull request removes, and that the branch still holds as they were."""
    return head.unchanged(props.get("removing", {}))


def _unmerged(head: Head, props: Properties) -> list[str]:
    """Return the paths that were proposed, and that the branch is not seen to hold as they were proposed."""
    merged = props["files"].keys() - head.changes_for(props["files"]).paths
    return [path for path in props.get("proposed", ()) if path not in merged]


def _repo(api: GitHubApi, props: Properties) -> Any:
    return api.get(f"/repos/{props['owner']}/{props['repository']}")


def _repo_id(id_: str) -> int:
    return int(id_.partition(":")[0])


def _branch(api: GitHubApi, props: Properties) -> LiveBranch:
    return LiveBranch(api, props["repository"], props["branch"])
