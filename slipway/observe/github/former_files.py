"""The files that an earlier version of Slipway wrote as one `RepositoryFile` each, and that the state still holds."""

from collections.abc import Mapping

from ..observed import FormerFiles
from ..state import Kind, RepoState

_WORKFLOWS_WITH_A_GATE = {f".github/workflows/pr-{name}.yaml" for name in ("cpu", "docker", "gpu", "gpu-secrets")}


def former_files(state: RepoState, branch: str, wanted: Mapping[str, str]) -> FormerFiles:
    """Return those of the branch's files that `ManagedFiles` takes over."""
    held = {file["file"]: file for file in state.of(Kind.FILE).values() if file["branch"] == branch}
    if _WORKFLOWS_WITH_A_GATE & (held.keys() - wanted.keys()):
        # A pipeline goes in this same update. Its files are left to their resources, which are deleted after its gate.
        held = {path: file for path, file in held.items() if path in wanted or file["retainOnDelete"]}
    return FormerFiles(
        texts={path: file["content"] for path, file in held.items()},
        to_retain=[path for path, file in held.items() if not file["retainOnDelete"]],
    )
