# A large library: 3 Python versions, 10 CPU and 4 GPU legs, the 11 images of ../large-matrix.yaml, and both releases.
# Try it: slipway render -C examples --stack large --out /tmp/large
production: true
github: {owner: acme, deploy_app: 123456}
aws: {region: us-west-2, account: "123456789012"}
runners:
  monthly_budget_usd: 8000
  pools:
    gpu: {instance_types: [g6.12xlarge, g5.12xlarge], max_nodes: 6}
    efa: {instance_types: [p4d.24xlarge], efa: true, max_nodes: 2}
repos:
  forge:
    visibility: public
    default_branch: dev
    protect: [main, "release/**"]
    teams: {research: push, infra: admin}
    quality: {python: ["3.10", "3.11", "3.12"]}
    images:
      matrix: docker/build_matrix.yaml
      context: docker
      registries: dockerhub
      after: {forge_stage: pytorch_stage}
      commit_args: {FORGE_INSTALL: "forge[all] @ git+https://github.com/{repo}@{commit}"}
      release_args: {FORGE_INSTALL: "forge[all]=={version}"}
    tests:
      cpu:
        matrix: {image: [torch-2-4, torch-2-5, torch-2-6, vision]}
        image: "{image}-cpu"
        run: ./ci/test.sh not gpu and not slow
      doctest: {image: torch-2-6-cpu, run: make doctest, when: pr}
      slow:
        matrix: {image: [torch-2-4, torch-2-5, torch-2-6, vision]}
        image: "{image}-cpu"
        run: ./ci/test.sh slow and not gpu
        secrets: WANDB_API_KEY
        when: daily
        timeout_minutes: 120
      installed: {image: forge-cpu, run: forge --version, when: [pr-docker, daily, release]}
      gpu: {image: torch-2-6-cuda, pool: gpu, run: ./ci/test.sh gpu}
      gpu-older:
        matrix: {torch: [2-4, 2-5]}
        image: torch-{torch}-cuda
        pool: gpu
        run: ./ci/test.sh gpu
        when: [pr-docker, daily]
      efa: {image: torch-2-6-aws, pool: efa, nodes: 2, run: torchrun ci/allreduce.py, when: [pr-docker, daily]}
    coverage: {floor: 80}
    daily: {cron: "30 2 * * *", on_push: true}
    release: {pypi: trusted, images: true}
