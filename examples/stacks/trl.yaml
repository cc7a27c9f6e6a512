# The shape of huggingface/trl's CI. Nearly every leg needs a GPU, so a draft or a docs-only pull request starts none.
production: true
github: {owner: acme, deploy_app: 123456}
aws: {region: us-west-2, account: "123456789012"}
runners:
  monthly_budget_usd: 4000
  pools:
    single: {instance_types: [g4dn.2xlarge], max_nodes: 10, spot: true}
    multi: {instance_types: [g5.12xlarge], max_nodes: 2}
x-gpu-leg: &gpu
  image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-devel
  pool: single
  when: [pr, push]
  paths: ["trl/**.py", "tests/**.py", "examples/**.py", pyproject.toml, "!*/experimental/**"]
  after: quality
  secrets: HF_TOKEN
  cache: [uv, huggingface]
repos:
  trl:
    visibility: public
    teams: {maintainers: admin}
    skip_drafts: true
    quality: {when: [pr, push]}
    tests:
      tests:
        <<: *gpu
        matrix: {python: ["3.10", "3.11", "3.12", "3.13", "3.14"]}
        run: pip install uv && uv run --python {python} --extra dev make test
      dependencies:
        <<: *gpu
        matrix: {set: [dev, minimum, no-extras]}
        run: ./ci/install.sh {set} && make test
      distributed: {<<: *gpu, pool: multi, run: ./ci/install.sh && pytest tests/distributed}
      experimental: {<<: *gpu, run: ./ci/install.sh && make test_experimental, paths: ["*/experimental/**"]}
      slow:
        <<: *gpu
        matrix: {pool: [single, multi]}
        pool: "{pool}"
        run: ./ci/install.sh && make slow_tests
        when: push
        artifacts: reports/
      latest: {<<: *gpu, run: ./ci/install.sh latest && make test, when: daily, paths: null, after: null}
    jobs:
      docs: {uses: .github/workflows/docs.yaml, when: [pr, push], secrets: HF_DOC_BUILD_PUSH}
      slack: {uses: .github/workflows/slack.yaml, when: released, secrets: SLACK_URL}
    images:
      matrix: docker/images.yaml
      publish: {daily: "{name}-nightly"}
    release: {pypi: trusted}
