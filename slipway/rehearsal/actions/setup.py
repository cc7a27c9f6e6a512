"""Actions that install a tool which the job has already."""

import platform

from ..job import StandIn, Step


def _python(step: Step) -> str:
    path = step.job.folder / "venv" / "bin" / "python"
    step.write("GITHUB_OUTPUT", {"python-version": platform.python_version(), "python-path": str(path)})
    return f"Using this machine's Python {platform.python_version()} for {step.inputs.get('python-version', 'any')}"


def _buildx(step: Step) -> str:
    step.write("GITHUB_OUTPUT", {"name": "default", "driver": "docker"})
    return "Using the engine's own builder"


PYTHON = StandIn(
    _python,
    "python-version python-version-file cache architecture check-latest token cache-dependency-path "
    "update-environment allow-prereleases freethreaded pip-version",
)
BUILDX = StandIn(
    _buildx,
    "version driver driver-opts buildkitd-flags buildkitd-config buildkitd-config-inline use name endpoint platforms "
    "append keep-state cache-binary cleanup",
)
