"""What the staging registries and the nodes' mirror of Docker Hub share."""

import json


def expiry_policy(days: int) -> str:
    """Return the lifecycle policy that deletes each image this many days after it was pushed."""
    old = {"tagStatus": "any", "countType": "sinceImagePushed", "countUnit": "days", "countNumber": days}
    return json.dumps({"rules": [{"rulePriority": 1, "selection": old, "action": {"type": "expire"}}]})
