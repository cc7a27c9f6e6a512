"""Spares a deployment the minute that the provider waits for a bucket's lifecycle rules to spread."""

import os
from dataclasses import replace
from typing import Any

from .resource import PlannedChange, State
from .shape import UNKNOWN
from .terraform import Relayed

_SPELLINGS = {"id": "ID", "transition": "Transitions", "noncurrent_version_transition": "NoncurrentVersionTransitions"}


class BucketLifecycle(Relayed):
    """The relay makes the one write. The provider still validates, plans, reads and deletes."""

    def apply(self, plan: PlannedChange) -> State:
        import boto3  # Most runs of the relay never get here.

        bucket = plan.config["bucket"]
        s3 = boto3.Session().client("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"])
        rules = [_as_the_api_has_it(rule) for rule in plan.config["rule"]]
        s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration={"Rules": rules})
        state = self.find(bucket)
        assert state, "the rules were just written"
        known = {name: value for name, value in plan.planned.values.items() if value is not UNKNOWN and name != "rule"}
        return replace(state, values=state.values | known)


def _as_the_api_has_it(block: dict[str, Any]) -> dict[str, Any]:
    """Terraform gives each nested block as a list, even where the API takes only one."""
    fields = {}
    for name, value in block.items():
        key = _SPELLINGS.get(name) or name.title().replace("_", "")
        if isinstance(value, list) and value:
            blocks = [_as_the_api_has_it(each) for each in value]
            fields[key] = blocks if key.endswith("Transitions") else blocks[0]
        elif value not in (None, []):
            fields[key] = value
    return fields
