"""GPU runners for a repo whose workflows you write yourself. It needs no stack file. Use it as `__main__.py`."""

import pulumi
import pulumi_aws as aws
import pulumi_github as github

from slipway.components import JobLimit, Pool, RunnerRepoArgs, Runners, RunnersArgs, observe_pools

OWNER, ACCOUNT, REGION = "acme", "123456789012", "us-west-2"

config = pulumi.Config()
providers = [aws.Provider("team", region=REGION), github.Provider("team", owner=OWNER)]
pools = {"gpu": Pool(instance_types=["g6.12xlarge"], max_nodes=2, zone="us-west-2a")}

runners = Runners(
    "gpus",
    RunnersArgs(
        pools=observe_pools("research", pools, account=ACCOUNT, region=REGION),
        monthly_budget_usd=1000,
        owner=OWNER,
        repos={"trainer": RunnerRepoArgs(name="trainer", pools={"gpu": JobLimit(minutes=90)})},
        app_id=config.require("RUNNER_APP_ID"),
        app_private_key=config.require_secret("RUNNER_APP_PRIVATE_KEY"),
        webhook_secret=config.require_secret("RUNNER_WEBHOOK_SECRET"),
    ),
    pulumi.ResourceOptions(providers=providers),
)

pulumi.export("alarm_topic", runners.alarm_topic.arn)
