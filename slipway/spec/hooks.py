"""A leg's `before` and `finally`: the steps of a composite action."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from .fields import Command, EnvName, Line, Named, Section, Text, matching

InputName = Annotated[str, matching(r"(?a)[A-Za-z_][\w-]*", "the name of an input: letters, digits, - and _")]


def check_pinned(uses: str) -> str:
    """Whoever owns a tag or a branch can move it, and with it what a gate or a release has run."""
    name, _, ref = uses.partition("@")
    if re.fullmatch(r"[0-9a-f]{40}", ref):
        return uses
    repo = "/".join(name.split("/")[:2])
    raise ValueError(
        f'"{uses}" is not pinned by commit. After the @, put the 40 digits on the last line of: '
        f"git ls-remote https://github.com/{repo} {ref or 'HEAD'} '{ref or 'HEAD'}^{{}}'"
    )


def _check_action(uses: str) -> str:
    if re.search(r"\.github/workflows/.*\.ya?ml(@|$)", uses):
        raise ValueError(f'"{uses}" is a workflow, and a step uses an action. The stack\'s `jobs` can call it')
    if re.fullmatch(r"(?a)\./(?!(.*/)?\.\.(/|$))[\w .@+/-]*", uses):
        return uses
    if uses.startswith("docker://"):
        if not re.fullmatch(r"[^\s@$]+@sha256:[0-9a-f]{64}", uses):
            raise ValueError(f'"{uses}" is not pinned. End it with the image\'s digest, as in @sha256:...')
        return uses
    if not re.fullmatch(r"(?a)\w[\w.-]*/[\w./-]+(@[\w./+-]*)?", uses):
        raise ValueError(f'"{uses}" is no action. Write OWNER/REPO@COMMIT, or ./FOLDER for one of this repo')
    return check_pinned(uses)


class Step(Section):
    """One step, as in a composite action. It runs on the runner, outside the leg's container."""

    uses: Annotated[Line, AfterValidator(_check_action)] | None = None
    """An action that is pinned by commit, or one of the repo's own, as `./FOLDER`."""
    with_: Named[InputName, Text] = Field({}, alias="with")
    """The action's inputs."""
    run: Command | None = None
    """In place of `uses`: a script."""
    shell: Line = "bash"
    """The script's shell."""
    working_directory: Line | None = Field(None, alias="working-directory")
    """The script's folder."""
    name: Line | None = None
    """Its name in the log."""
    id: Annotated[str, matching(r"(?a)(?!slipway)[A-Za-z_][\w-]*", "a step's id, such as setup")] | None = None
    """What later steps call it."""
    if_: Command | None = Field(None, alias="if")
    """Its condition."""
    env: Named[EnvName, Text] = {}
    """Its variables."""
    continue_on_error: bool = Field(False, alias="continue-on-error")
    """Let it fail."""

    @property
    def as_in_an_action(self) -> dict[str, object]:
        """A composite action's script must name its shell."""
        return self.model_dump(exclude_defaults=True) | ({"shell": self.shell} if self.run else {})
