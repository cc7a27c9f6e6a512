"""Settings of a repository that are resources of their own, as in provider 6.13."""

from ..resource import Values
from .client import segment
from .direct import FLAG, NUMBER, TEXT, Direct, in_repository, output, required


class DefaultBranch(Direct):
    shape = in_repository(repository_id=output(NUMBER), branch=required(TEXT), rename=FLAG, wait_for_rename=FLAG)

    def write(self, values: Values, *, is_new: bool) -> Values:
        current = self.fetch(values)["branch"] if is_new or values["rename"] else None
        if current == values["branch"]:
            return {}
        if current and values["rename"]:
            self.call("POST", values, f"/branches/{segment(current)}/rename", {"new_name": values["branch"]})
        else:
            self.call("PATCH", values, body={"default_branch": values["branch"]})
        return {}

    def fetch(self, values: Values) -> Values:
        return {"branch": self.call("GET", values)["default_branch"]}

    def remove(self, values: Values) -> None:
        """A repository always has a default branch."""


class WorkflowPermissions(Direct):
    shape = in_repository(default_workflow_permissions=TEXT, can_approve_pull_request_reviews=FLAG)
    CAN_VANISH = False
    _PATH = "/actions/permissions/workflow"

    def write(self, values: Values, *, is_new: bool) -> Values:
        names = ("default_workflow_permissions", "can_approve_pull_request_reviews")
        self.call("PUT", values, self._PATH, {name: values[name] for name in names})
        return self.fetch(values)

    def fetch(self, values: Values) -> Values:
        return dict(self.call("GET", values, self._PATH))

    def remove(self, values: Values) -> None:
        body = {"default_workflow_permissions": "read", "can_approve_pull_request_reviews": False}
        self.call("PUT", values, self._PATH, body)
