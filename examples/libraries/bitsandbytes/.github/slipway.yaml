quality: {when: [pr, push]}
tests:
  # Each of these compiles one library on a CPU. The tests and the wheels download what they need.
  linux: &compile
    matrix:
      lib: [cpu, cuda-11.8.0, cuda-12.1.1, cuda-12.4.1, cuda-12.6.3, cuda-12.8.1, cuda-13.0.2, cuda-13.2.0,
            rocm-6.4.4, rocm-7.0.2, rocm-7.1.1, rocm-7.2.4, rocm-7.14.0, xpu-2025, xpu-2026]
    runner: ubuntu-22.04
    python: "3.12"
    before:
      - run: lib={lib}; printf "%s=${lib#*-}\n" CUDA_VERSION ROCM_VERSION ONEAPI_VERSION >> "$GITHUB_ENV"
      - if: runner.os == 'Windows' && runner.arch == 'X64' && startsWith('{lib}', 'cuda')
        uses: Jimver/cuda-toolkit@b8bf9c6c28f8a92fbb04dcfcaee872e60c57462d
        with: {cuda: "${{ env.CUDA_VERSION }}", method: network, use-github-cache: "false"}
      - if: runner.os == 'Windows' && runner.arch == 'ARM64' && startsWith('{lib}', 'cuda')
        run: ./.github/scripts/install-cuda-woa.ps1
        shell: pwsh
      - &msvc
        if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@0b201ec74fa43914dc39ae48a89fd1d8cb592756
        with: {arch: "${{ runner.arch }}"}
    run: |
      lib={lib}
      case $RUNNER_OS-$lib in
        Windows-xpu-*) .github/scripts/build-xpu-windows.bat ;;
        *) bash ".github/scripts/build-${lib%-*}.sh" ;;
      esac
    artifacts: output
    when: pr
    paths: &code ["**", "!docs/**", "!examples/**", "!**.md"]
  linux-arm:
    <<: *compile
    matrix: {lib: [cpu, cuda-11.8.0, cuda-12.1.1, cuda-12.4.1, cuda-12.6.3, cuda-12.8.1, cuda-13.0.2, cuda-13.2.0]}
    runner: ubuntu-22.04-arm
  windows:
    <<: *compile
    matrix:
      lib: [cpu, cuda-11.8.0, cuda-12.1.1, cuda-12.4.1, cuda-12.6.3, cuda-12.8.1, cuda-13.0.2, cuda-13.2.0,
            rocm-7.2.1, rocm-7.14.0, xpu-2025, xpu-2026]
    runner: windows-2025
  windows-arm: {<<: *compile, matrix: {lib: [cpu, cuda-13.4.0]}, runner: windows-11-vs2026-arm}
  macos: {<<: *compile, matrix: {lib: [cpu]}, runner: macos-15}

  cpu: &test
    matrix:
      - {name: linux-oldest, os: ubuntu-22.04, lib: linux-cpu, torch: torch==2.4.1, index: cpu}
      - {name: linux, os: ubuntu-22.04, lib: linux-cpu, torch: torch==2.13.0, index: cpu}
      - {name: icelake, os: icelake, lib: linux-cpu, torch: torch==2.13.0, index: cpu}
      - {name: linux-arm, os: ubuntu-24.04-arm, lib: linux-arm-cpu, torch: torch==2.13.0, index: cpu}
      - {name: macos, os: macos-15, lib: macos-cpu, torch: torch==2.13.0, index: cpu}
      - {name: windows-arm, os: windows-11-arm, lib: windows-arm-cpu, torch: torch==2.13.0, index: cpu}
    runner: "{os}"
    python: "3.12"
    downloads: "{lib}"
    before: [*msvc]
    env: {BNB_SKIP_CMAKE: "1", BNB_TEST_DEVICE: cpu}
    run: |
      pip install {torch} --index-url https://download.pytorch.org/whl/{index}
      cp output/*/*/* bitsandbytes/ && pip install -e '.[test]' && pytest
    when: [pr, daily, release]
    paths: *code
  cuda: &cuda
    <<: *test
    matrix:
      - {name: t4, os: gpu-t4, lib: linux-cuda-11.8.0, torch: torch==2.4.1, index: cu118}
      - {name: a10, os: gpu-a10, lib: linux-cuda-12.6.3, torch: torch==2.12.0, index: cu126}
      - {name: l40s, os: gpu-l40s, lib: linux-cuda-13.0.2, torch: torch==2.13.0, index: cu130}
      - {name: windows, os: windows-gpu-t4, lib: windows-cuda-11.8.0, torch: torch==2.7.1, index: cu118}
    env: {BNB_SKIP_CMAKE: "1", BNB_TEST_DEVICE: cuda}
  torch-nightly:
    <<: *cuda
    matrix: [{name: l40s, os: gpu-l40s, lib: linux-cuda-13.2.0, torch: --pre torch, index: nightly/cu132}]
    when: daily
    paths: []
    required: false
