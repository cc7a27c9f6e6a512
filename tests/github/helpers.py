import base64
import subprocess

from cryptography.hazmat.primitives.serialization import load_pem_private_key
from nacl.public import PublicKey, SealedBox

from slipway.sandbox.github import DEPLOY, READ_ONLY

APP = 123456
GATE = {"context": "gate", "integration_id": 15368}
REVIEWS = {
    "type": "pull_request",
    "parameters": {
        "dismiss_stale_reviews_on_push": True,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
        "required_approving_review_count": 1,
        "required_review_thread_resolution": False,
    },
}
CLASSIC = dict.fromkeys(("required_status_checks", "enforce_admins", "required_pull_request_reviews", "restrictions"))


def ok(response):
    assert response.status_code < 300, response.text
    return response.json() if response.content else None


def checks(**more):
    parameters = {"required_status_checks": [GATE], "strict_required_status_checks_policy": False, **more}
    return {"type": "required_status_checks", "parameters": parameters}


def ruleset(*rules, refs=("refs/heads/main",), bypass=None, name="rules", target="branch"):
    return {
        "name": name,
        "target": target,
        "enforcement": "active",
        "conditions": {"ref_name": {"include": list(refs), "exclude": []}},
        "bypass_actors": [{"actor_id": APP, "actor_type": "Integration", "bypass_mode": bypass}] if bypass else [],
        "rules": [{"type": rule} if isinstance(rule, str) else rule for rule in rules],
    }


def git(folder, *arguments):
    env = {"PATH": "/usr/bin:/bin:/usr/local/bin", "GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *map(str, arguments)]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)


class Org:
    """`acme`, with a client for each kind of caller."""

    def __init__(self, hub):
        self.hub = hub
        hub.create_org("acme", "team", {"infra": ["alice"], "ml-eng": ["bob"]})
        hub.create_org("thrifty", "free")
        self.app = hub.create_app(APP, "acme", DEPLOY | {"pull_requests": "read"})
        self.key = load_pem_private_key(self.app.private_key.encode(), None)
        hub.create_app(2, "acme", READ_ONLY)
        self.tokens = {
            "deploy": hub.app_token(APP),
            "reader": hub.app_token(2),
            "alice": hub.user_token("alice"),
            "bob": hub.user_token("bob"),
            "eve": hub.user_token("eve"),
            "owner": hub.user_token("olive", owner_of="thrifty"),
        }
        self.clients = {name: hub.api(token) for name, token in self.tokens.items()}
        self.made = 0

    def repo(self, owner="acme", **settings):
        self.made += 1
        name = f"repo{self.made}"
        client = self.clients["deploy" if owner == "acme" else "owner"]
        ok(client.post(f"/orgs/{owner}/repos", json={"name": name, "auto_init": True, **settings}))
        if owner == "acme":
            for team, permission in (("infra", "admin"), ("ml-eng", "push")):
                ok(client.put(f"/orgs/acme/teams/{team}/repos/acme/{name}", json={"permission": permission}))
        return Repo(self, f"{owner}/{name}")


class Repo:
    def __init__(self, org, name):
        self.org, self.hub, self.name = org, org.hub, name

    def __call__(self, method, path="", json=None, who="deploy", **options):
        client = self.org.clients[who] if isinstance(who, str) else who
        return client.request(method, f"/repos/{self.name}{path}", json=json, **options)

    def job(self, **permissions):
        return self.hub.api(self.hub.workflow_token(self.name, permissions))

    def head(self, branch="main"):
        return ok(self("GET", f"/git/ref/heads/{branch}"))["object"]["sha"]

    def write(self, path, text="text", who="deploy", **more):
        change = {"message": "Write", "content": base64.b64encode(text.encode()).decode(), **more}
        return self("PUT", f"/contents/{path}", change, who)

    def create_ref(self, ref, who="deploy"):
        return self("POST", "/git/refs", {"ref": f"refs/{ref}", "sha": self.head()}, who)

    def protect(self, *rules, **options):
        return ok(self("POST", "/rulesets", ruleset(*rules, **options)))

    def set_secret(self, name, value, scope="/actions", key_scope=None):
        key = ok(self("GET", f"{key_scope or scope}/secrets/public-key"))
        sealed = SealedBox(PublicKey(base64.b64decode(key["key"]))).encrypt(value.encode())
        return self(
            "PUT",
            f"{scope}/secrets/{name}",
            {"key_id": key["key_id"], "encrypted_value": base64.b64encode(sealed).decode()},
        )

    def url(self, who):
        return self.hub.clone_url(self.name, self.org.tokens[who])
