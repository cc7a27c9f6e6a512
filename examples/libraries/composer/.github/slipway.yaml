quality: {python: ["3.10", "3.11", "3.12"], when: [pr, push, release]}
tests:
  smoke:
    matrix: {python: ["3.10", "3.11", "3.12"]}
    python: "{python}"
    run: pip install . pytest && pytest tests/test_smoketest.py
    when: [pr, push, release]
  cpu:
    matrix: {torch: [2-6-0, 2-7-0], kind: [not doctest, doctest]}
    exclude: {torch: 2-6-0, kind: doctest}
    image: torch-{torch}-cpu
    run: pip install -e '.[all]' && coverage run -m pytest -m 'not daily and not remote and not gpu and {kind}'
    when: [pr, pr-docker]
  gpu:   # a hosted job that waits for the service. A fork's run starts once a maintainer approves it
    matrix: {gpus: [1, 2, 4]}
    python: "3.12"
    env: {IMAGE: "acme/pytorch:2.7.0_cu128", MARKERS: gpu and not daily and not remote}
    run: pip install mosaicml-cli && python .github/mcli/mcli_pytest.py --gpus {gpus} --commit "$SLIPWAY_COMMIT"
    secrets: MCLOUD_API_KEY
    when: pr
  daily:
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
    env: {COMPOSER_PACKAGE_NAME: "{package}"}
    run: pip install -e '.[all]' && coverage run -m pytest -m 'not gpu and {marks}'
    secrets: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, GCS_KEY]
    when: daily
  daily-gpu:
    matrix: {torch: [2.6.0_cu124, 2.7.0_cu128], gpus: [1, 2, 4]}
    python: "3.12"
    env: {IMAGE: "acme/pytorch:{torch}", MARKERS: gpu}
    run: |
      pip install mosaicml-cli
      MCLOUD_API_KEY=$MCLOUD_DAILY_API_KEY python .github/mcli/mcli_pytest.py --gpus {gpus} --commit "$SLIPWAY_COMMIT"
    secrets: MCLOUD_DAILY_API_KEY
    when: daily
    timeout_minutes: 100
