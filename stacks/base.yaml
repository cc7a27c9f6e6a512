# yaml-language-server: $schema=schema.json
# What every stack shares. The other files here extend it.
staging: {registry: ecr, name: ci-staging, keep_days: 14}
runners:
  monthly_budget_usd: 5000
  pools:
    gpu: {instance_types: [g6.12xlarge, g5.12xlarge], max_nodes: 4}
    efa: {instance_types: [p4d.24xlarge], efa: true, max_nodes: 4}
repos:
  trainer:
    visibility: public
    default_branch: dev
    protect: [dev, main, "release/**"]
    teams: {ml-eng: push, infra: admin}
    # The library lists its lint and tests in its own .github/slipway.yaml, as examples/trainer does. They may use:
    grants:
      pools: {gpu: {}, efa: {nodes: 2}}
    images:
      matrix: docker/build_matrix.yaml
      after: {trainer_stage: pytorch_stage}
      registries: dockerhub
    release: {pypi: token, images: true}
