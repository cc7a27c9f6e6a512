"""Runs in the Pulumi program: the components, which are the only code that declares resources.

`declare_platform` declares a whole stack file. Each component named here also works alone, in any program.
"""

from slipway.observe.pools import observe_pools
from slipway.spec.runners import Network, Pool

from .github.files import ManagedFiles, ManagedFilesArgs
from .github.protection import Protection, ProtectionArgs
from .github.repository import Repository, RepositoryArgs, TeamArgs
from .github.secrets import EnvironmentArgs, SecretArgs, Secrets, SecretsArgs
from .oidc import TrustedRepo
from .platform import declare_platform
from .runners import Runners
from .runners.args import JobLimit, RunnerRepoArgs, RunnersArgs
from .stack import Platform
from .staging import StagingRegistry, StagingRegistryArgs, StagingRoleArgs

__all__ = [
    "EnvironmentArgs",
    "JobLimit",
    "ManagedFiles",
    "ManagedFilesArgs",
    "Network",
    "Platform",
    "Pool",
    "Protection",
    "ProtectionArgs",
    "Repository",
    "RepositoryArgs",
    "RunnerRepoArgs",
    "Runners",
    "RunnersArgs",
    "SecretArgs",
    "Secrets",
    "SecretsArgs",
    "StagingRegistry",
    "StagingRegistryArgs",
    "StagingRoleArgs",
    "TeamArgs",
    "TrustedRepo",
    "declare_platform",
    "observe_pools",
]
