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
    quality: {python: ["3.11", "3.12"]}
    images:
      matrix: docker/build_matrix.yaml
      after: {trainer_stage: pytorch_stage}
      registries: dockerhub
    tests:
      cpu: {image: torch-cpu, run: "coverage run -m pytest -m 'not gpu'"}
      gpu: {image: torch-cuda, pool: gpu, run: pytest -m gpu}
      efa: {image: torch-cuda-aws, pool: efa, nodes: 2, when: [pr-docker, daily], run: ./tests/allreduce.sh}
    release: {pypi: token, images: true}
