"""What is wanted of a branch, and what that comes to on the commit that the branch is at."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from slipway.marks import CODE_OWNERS, GENERATED, blob_sha, without_header

from . import code_owners
from .commits import Blob, Changes, Head, LiveBranch

LEAVING = ".github/slipway-leaving.txt"
"""Lists the files that one commit has dropped and the next will remove. It goes with the last of them."""
_ABOUT_LEAVING = f"{GENERATED} These files go once nothing relies on them. If this list stays, run `pulumi up`."


@dataclass(frozen=True)
class Edit:
    files: Mapping[str, str | None] = field(default_factory=dict)
    """The text of each whole file, or None for one that must go."""
    owner_lines: str | None = None
    """Our lines of CODEOWNERS, which may be empty. With None, CODEOWNERS is a file like any other."""
    handed_over: Collection[str] = ()
    """The files that stay as the repo's own, without our header."""
    postponed: Collection[str] = ()
    """The files to list in `LEAVING`."""

    @classmethod
    def of(
        cls, files: Mapping[str, str], held: Iterable[str], *, joins_owners: bool, hand_over: Collection[str]
    ) -> "Edit":
        """Return the edit that leads from holding the paths `held` to holding `files`."""
        dropped = {*held} - {*files}
        whole: dict[str, str | None] = {**dict.fromkeys(dropped - {*hand_over}), **files}
        lines = (whole.pop(CODE_OWNERS, None) or "") if joins_owners else None
        return cls(whole, lines, dropped & {*hand_over})

    def postponing_removals(self, stand_ins: Mapping[str, str]) -> "Edit":
        """`stand_ins` has the text that some of the dropped files hold meanwhile."""
        dropped = {path for path, text in self.files.items() if text is None}
        texts = {path: stand_ins.get(path) if path in dropped else text for path, text in self.files.items()}
        return replace(self, files={path: text for path, text in texts.items() if text is not None}, postponed=dropped)

    @property
    def paths(self) -> frozenset[str]:
        """The paths to read from the branch."""
        places = () if self.owner_lines is None else code_owners.PLACES
        return frozenset([*self.files, *self.handed_over, *places, LEAVING])

    def changes(self, branch: LiveBranch, head: Head) -> Changes:
        contents = {path: None if text is None else text.encode() for path, text in self.files.items()}
        for path in head.blobs.keys() & self.handed_over:
            text = branch.data(head.blobs[path]).decode(errors="surrogateescape")
            contents[path] = without_header(text).encode(errors="surrogateescape")
        lines = None if self.owner_lines is None else self.owner_lines.encode()
        if lines is not None and not _is_all_of_code_owners(head, blob_sha(lines)):
            contents |= code_owners.with_lines(_owner_files(branch, head), lines)
        listed = leaving(branch, head)
        if (to_list := (listed - contents.keys()) | {*self.postponed}) != listed:
            contents[LEAVING] = "\n".join([_ABOUT_LEAVING, *sorted(to_list), ""]).encode() if to_list else None
        return head.changes_for(contents)


def leaving(branch: LiveBranch, head: Head) -> set[str]:
    return {*branch.text(head.blobs[LEAVING]).splitlines()[1:]} if LEAVING in head.blobs else set()


def with_only_our_lines(branch: LiveBranch, head: Head, expected_sha: str | None) -> Head:
    """Return the head as if our lines were all of `CODE_OWNERS`. Lines that are not in force count as missing."""
    if _is_all_of_code_owners(head, expected_sha):
        return head
    blobs = {path: blob for path, blob in head.blobs.items() if path != CODE_OWNERS}
    if lines := code_owners.lines_in_force(_owner_files(branch, head)):
        blobs[CODE_OWNERS] = Blob(blob_sha(lines), data=lines)
    return replace(head, blobs=blobs)


def _is_all_of_code_owners(head: Head, sha: str | None) -> bool:
    """In this usual case no file need be downloaded."""
    return {path: head.blobs[path].sha for path in code_owners.PLACES if path in head.blobs} == {CODE_OWNERS: sha}


def _owner_files(branch: LiveBranch, head: Head) -> code_owners.Files:
    return {path: branch.data(head.blobs[path]) for path in code_owners.PLACES if path in head.blobs}
