# This library's lint and tests. A change here takes effect in the pull request that makes it.
# `slipway legs` checks this file. The stack's `grants` say which pools and secrets it may use.
quality: {python: ["3.11", "3.12"]}
tests:
  smoke: {image: "python:3.12-slim", when: [pr], run: "PYTHONPATH=src python -m unittest tests.smoke"}
  cpu: {image: torch-cpu, run: "coverage run -m pytest -m 'not gpu'"}
  gpu: {image: torch-cuda, pool: gpu, run: pytest -m gpu}
  efa: {image: torch-cuda-aws, pool: efa, nodes: 2, when: [pr-docker, daily], run: ./tests/allreduce.sh}
