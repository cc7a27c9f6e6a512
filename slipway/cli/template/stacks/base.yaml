# yaml-language-server: $schema=schema.json
# What every stack shares. Only what is asked for is built: this much needs no AWS account.
repos:
  trainer:
    visibility: public
    teams: {ml-eng: push, infra: admin}
    # The library lists its lint and tests in its own .github/slipway.yaml. This says what they may use.
    # With nothing under it, that is GitHub's hosted runners alone.
    grants:
      # pools: {gpu: {nodes: 1, minutes: 60}}
      # secrets: [HF_TOKEN]
    release: {pypi: token}

# A GPU leg needs a granted pool, and `aws` in each stack.
# runners:
#   monthly_budget_usd: 500
#   pools:
#     gpu: {instance_types: [g6.xlarge], max_nodes: 2}
