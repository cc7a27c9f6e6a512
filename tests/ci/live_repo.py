"""A new repo on GitHub's stand-in, in which steps run with a job's token."""

from itertools import count

from tests.ci.steps import step

_NUMBERS = count()


class LiveRepo:
    def __init__(self, hub):
        self.hub, self.name = hub, f"acme/lib{next(_NUMBERS)}"
        self.api = hub.api(hub.user_token("olive", owner_of="acme"))
        self.api.post("/orgs/acme/repos", json={"name": self.name[5:], "auto_init": True}).raise_for_status()

    def get(self, path):
        return self.api.get(f"/repos/{self.name}{path}").raise_for_status().json()

    def step(self, name, permissions, **env):
        return step(
            name,
            GITHUB_API_URL=f"{self.hub.url}/api/v3",
            GITHUB_SERVER_URL=self.hub.url,
            GITHUB_REPOSITORY=self.name,
            GITHUB_TOKEN=self.hub.workflow_token(self.name, permissions),
            GITHUB_SHA="abc",
            **env,
        )
