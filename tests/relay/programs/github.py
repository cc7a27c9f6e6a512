"""One of each GitHub resource that the relay implements or corrects. `knobs.json` varies it."""

import json
from pathlib import Path

import pulumi
import pulumi_github as github

knobs = json.loads(Path("knobs.json").read_text())
provider = github.Provider("github", owner="acme", retry_delay_ms=1)


def opts(**options):
    return pulumi.ResourceOptions(provider=provider, **options)


def adopt():
    repo = github.Repository(
        "repo", name="old", opts=opts(import_="old", ignore_changes=["description", "hasWiki", "allowMergeCommit"])
    )
    file = github.RepositoryFile.get("readme", "old:README.md:main", opts=opts())
    pulumi.export("found", [repo.description, file.content])


def build():
    team = github.get_team(slug="infra", summary_only=True, opts=pulumi.InvokeOptions(provider=provider))
    key = knobs.get("key", "repo")
    repo = github.Repository(key, name=knobs["name"], auto_init=True, opts=opts(aliases=[pulumi.Alias(name="repo")]))
    here = {"repository": repo.name}
    if knobs.get("bare"):
        return
    branch = github.Branch("dev", **here, branch="dev", opts=opts(retain_on_delete=True))
    default = github.BranchDefault("default", **here, branch=branch.branch, opts=opts())
    access = github.TeamRepository(
        "team", **here, team_id=team.id, permission="admin", opts=opts(delete_before_replace=True)
    )
    github.RepositoryFile("file", **here, branch=default.branch, file="a/b.txt", content="text", opts=opts())
    github.ActionsVariable("variable", **here, variable_name="V", value="1", opts=opts())
    github.ActionsSecret("secret", **here, secret_name="S", value=knobs.get("secret", "hunter2"), opts=opts())
    github.WorkflowRepositoryPermissions("token", **here, default_workflow_permissions="write", opts=opts())
    hook = {"url": "https://example.com/hook", "content_type": "json", "secret": "hunter3"}
    github.RepositoryWebhook(
        "hook", **here, events=["workflow_job"], configuration=hook, opts=opts(delete_before_replace=True)
    )
    environment = github.RepositoryEnvironment(
        "environment",
        **here,
        environment="pypi",
        prevent_self_review=True,
        reviewers=[{"teams": [int(team.id)]}],
        deployment_branch_policy={"protected_branches": False, "custom_branch_policies": True},
        opts=opts(depends_on=[access]),
    )
    inside = {**here, "environment": environment.environment}
    github.RepositoryEnvironmentDeploymentPolicy("tags", **inside, tag_pattern="v*", opts=opts())
    github.ActionsEnvironmentSecret("token", **inside, secret_name="T", value="hunter4", opts=opts())
    ruleset = github.RepositoryRuleset(
        "rules",
        **here,
        name="rules",
        target="branch",
        enforcement="active",
        bypass_actors=[{"actor_id": 1, "actor_type": "Integration", "bypass_mode": "always"}],
        conditions={"ref_name": {"includes": ["refs/heads/dev"], "excludes": []}},
        rules={
            "update": True,
            "merge_queue": {"merge_method": "SQUASH"},
            "pull_request": {"required_approving_review_count": 1, "allowed_merge_methods": ["squash"]},
            "required_status_checks": {
                "required_checks": [{"context": "b", "integration_id": 15368}, {"context": "a"}],
                "do_not_enforce_on_create": True,
            },
        },
        opts=opts(),
    )
    pulumi.export("methods", ruleset.rules.pull_request.allowed_merge_methods)


adopt() if knobs.get("adopt") else build()
