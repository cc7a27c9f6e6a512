"""Pulumi resource plugins for the sandbox, which relay to the Terraform providers that the official plugins wrap.

The relay follows the source of pulumi-terraform-bridge. It replaces, refreshes and imports as the official plugins do,
so a careless replacement loses data here too. It also keeps the habits of GitHub's provider 6.13 that the program must
live with: a refresh overlooks removed reviewers, and fails on a deleted repo. `github/__init__.py` lists what the relay
implements itself.

Unlike the official plugins, it:
- refuses a missing required name, or a property that its provider lacks;
- copies no defaults into inputs, and shows a set's change as a whole;
- ignores `custom_timeouts`, downloads no archive, and upgrades no state;
- skips the providers' pauses after writes;
- knows pulumi-aws's renamed properties only for Slipway's services, from an older release.
"""

import shlex
import sys
from pathlib import Path

PACKAGES = ("aws", "docker", "github")


def install_plugins(plugins_dir: Path) -> None:
    """Install the relay in `$PULUMI_HOME/plugins`, as the version of each plugin that the installed SDK asks for."""
    for package in PACKAGES:
        launcher = plugins_dir / f"resource-{package}-v{sdk_version(package)}" / f"pulumi-resource-{package}"
        command = shlex.join([sys.executable, "-P", "-m", __name__, package])
        launcher.parent.mkdir(parents=True, exist_ok=True)
        launcher.write_text(f'#!/bin/sh\nGRPC_ENABLE_FORK_SUPPORT=0 exec {command} "$PPID"\n')
        launcher.chmod(0o755)


def sdk_version(package: str) -> str:
    from importlib.metadata import version

    return version(f"pulumi-{package}")
