"""A stand-in for GitHub: real git repos, the routes that Slipway uses, and GitHub's refusals.

Through `control.py`, a test can read secrets and requests, take snapshots, and inject faults. New routes go in
`routes/`. The tests check requests and replies, but not status codes, against GitHub's OpenAPI description. Where it is
unsure what GitHub refuses, it is stricter. It lacks:
- runs other than rehearsals', webhook deliveries, limits by the minute, and lag in anything but refs;
- code owners' reviews, stale reviews, a working merge queue, real signatures, and merging within a file;
- patterns in classic protection, rulesets by custom property, and rules on email addresses, file sizes or extensions;
- most of GraphQL.
"""

from slipway.doctor.permissions import DEPLOY, READ_ONLY, RUNNER

from .control import Control, serve
from .records import App, RepoState, Request, Snapshot

__all__ = ["DEPLOY", "READ_ONLY", "RUNNER", "App", "Control", "RepoState", "Request", "Snapshot", "serve"]
