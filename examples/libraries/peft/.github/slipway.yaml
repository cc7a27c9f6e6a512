quality: {python: ["3.11"], run: "pip install '.[dev]' && make quality", when: [pr, push]}
tests:
  unit:
    matrix: {os: [ubuntu-latest, windows-latest], python: ["3.10", "3.11", "3.12", "3.13"]}
    runner: "{os}"
    python: "{python}"
    run: pip install setuptools -e '.[test]' && make test
    secrets: HF_TOKEN
    cache: [pip, huggingface]
    when: [pr, push]
    paths: ["**", "!docs/**", "!method_comparison/**", "!**.md"]
    after: quality
  transformers-main:
    python: "3.11"
    run: pip install git+https://github.com/huggingface/transformers.git -e '.[test]' && make test
    secrets: [HF_TOKEN, SLACK_TOKEN]
    when: push
    paths: ["**", "!docs/**"]
    finally:
      - uses: huggingface/hf-workflows/.github/actions/post-slack@3f88d63d3761558a32e8e46fc2a8536e04bb2aea
        with:
          slack_channel: peft-ci
          slack_token: ${{ secrets.SLACK_TOKEN }}
          title: The tests on transformers' main branch
          status: ${{ job.status }}
  gpu:
    matrix:
      - {name: single, size: 4xlarge, devices: "0", more: tests_regression}
      - {name: multi, size: 12xlarge, devices: "0,1", more: tests_training}
    runner: {group: "aws-g6-{size}-plus"}
    image: peft-gpu
    docker_options: [--gpus=all, --shm-size=16g]
    env: {RUN_SLOW: "yes", CUDA_VISIBLE_DEVICES: "{devices}"}
    run: |
      source activate peft && pip install -e . --no-deps
      make --keep-going tests_common_gpu tests_examples_{name}_gpu tests_core_{name}_gpu {more}
    when: daily
    timeout_minutes: 240
  compile:   # gh workflow run daily.yaml --ref BRANCH -f legs=compile -f env=TORCH_NIGHTLY=1
    runner: {group: aws-g6-4xlarge-plus}
    image: peft-gpu
    docker_options: [--gpus=all, --ipc=host]
    env: {RUN_SLOW: "yes", PEFT_DEBUG_WITH_TORCH_COMPILE: "1"}
    run: |
      source activate peft && pip install -e . --no-deps
      [ -z "$TORCH_NIGHTLY" ] || pip install -U --pre torch --index-url https://download.pytorch.org/whl/nightly/cu128
      make tests_torch_compile
    when: manual
  integration:
    matrix:
      - {name: transformers, repo: transformers, version: transformers, tests: tests/peft_integration}
      - {name: transformers-main, repo: transformers, version: ../transformers, tests: tests/peft_integration}
      - {name: diffusers-main, repo: diffusers, version: ../diffusers, tests: tests/lora/test_lora_layers_peft.py}
    python: "3.10"
    env: {RUN_SLOW: "1"}
    run: |
      git clone --depth=1 https://github.com/huggingface/{repo}.git ../{repo}
      pip install '.[test]' {version}
      cd ../{repo} && pytest {tests}
    when: manual
