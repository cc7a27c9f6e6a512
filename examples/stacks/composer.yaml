# The shape of mosaicml/composer's CI: 23 legs, images in two waves, and one code base under two PyPI names.
production: true
github: {owner: acme, deploy_app: 123456}
aws: {region: us-west-2, account: "123456789012"}
runners: {monthly_budget_usd: 8000, pools: {gpu: {instance_types: [g6.12xlarge, g5.12xlarge], max_nodes: 6}}}
repos:
  composer:
    visibility: public
    protect: ["release/**"]
    teams: {research: push, infra: admin}
    quality: {python: ["3.10", "3.11", "3.12"], when: [pr, push, release]}
    images: {matrix: docker/build_matrix.yaml, context: docker, after: {composer_stage: pytorch_stage}}
    daily: {cron: "30 2 * * *", on_push: true}
    tests:
      smoke: {matrix: {py: ["3.10", "3.11", "3.12"]}, python: "{py}", run: ./ci/smoke.sh, when: [pr, push], cache: pip}
      cpu: {matrix: {torch: [2-6-0, 2-7-0]}, image: "torch-{torch}-cpu", run: ./ci/test.sh not gpu, when: pr}
      doctest: {image: torch-2-7-0-cpu, run: ./ci/test.sh doctest, when: pr}
      gpu: {matrix: {n: [1, 2, 4]}, image: torch-2-7-0-cu128, pool: gpu, run: "GPUS={n} ./ci/test.sh gpu", when: pr}
      daily-cpu:
        matrix:
          - {name: "2.6", torch: 2-6-0, package: mosaicml, marks: not daily and not doctest}
          - {name: "2.7", torch: 2-7-0, package: mosaicml, marks: not daily and not doctest}
          - {name: composer, torch: 2-7-0, package: composer, marks: not daily and not doctest}
          - {name: doctest, torch: 2-7-0, package: mosaicml, marks: not daily and doctest}
          - {name: slow-2.6, torch: 2-6-0, package: mosaicml, marks: daily and not doctest}
          - {name: slow-2.7, torch: 2-7-0, package: mosaicml, marks: daily and not doctest}
          - {name: slow-composer, torch: 2-7-0, package: composer, marks: daily and not doctest}
          - {name: slow-doctest, torch: 2-7-0, package: mosaicml, marks: daily and doctest}
        image: torch-{torch}-cpu
        run: COMPOSER_PACKAGE_NAME={package} ./ci/test.sh not gpu and {marks}
        secrets: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, GCS_KEY, GCS_SECRET, AZURE_ACCOUNT_ACCESS_KEY]
        when: daily
      daily-gpu:
        matrix: {torch: [2-6-0-cu124, 2-7-0-cu128], n: [1, 2, 4]}
        image: torch-{torch}
        pool: gpu
        run: GPUS={n} ./ci/test.sh gpu
        when: daily
        timeout_minutes: 90
    release:
      pypi: token
      images: true
      packages: {mosaicml: {}, composer: {env: {COMPOSER_PACKAGE_NAME: composer}}}
