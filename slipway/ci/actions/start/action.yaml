name: Start
description: Checks out the library, and puts slipway-ci on the PATH
inputs:
  checkout: {description: "history, commit, settings (only .github) or nothing", default: history}
  approved-commit: {description: "Under pull_request_target, the commit that a maintainer approved", default: ""}
  python: {description: A version of Python for the steps that follow, default: ""}
  lfs: {description: Whether to fetch the files that are in Git LFS, default: "false"}
  submodules: {description: Whether to fetch the submodules, default: "false"}
  token-name: {description: The name of the secret that reads other private repos, default: ""}
  token: {description: "That secret, unless GitHub withholds it", default: ""}
runs:
  using: composite
  steps:
    - name: Check out
      if: inputs.checkout != 'nothing'
      uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        ref: ${{ inputs.approved-commit }}
        allow-unsafe-pr-checkout: ${{ inputs.approved-commit != '' }} # zizmor: ignore[unsafe-checkout] for fork_secrets
        fetch-depth: ${{ inputs.checkout == 'history' && '0' || '1' }}
        sparse-checkout: ${{ inputs.checkout == 'settings' && '.github' || '' }}
        persist-credentials: false

    - name: Use the settings that match this workflow
      if: inputs.approved-commit != ''
      shell: bash
      run: git restore --source="$GITHUB_SHA" .github/slipway.lock

    # The launcher keeps the runner's own Python and its libraries, whatever a later step puts in their paths. It also
    # keeps Git Bash from rewriting an argument that looks like a path. On Windows, python3 may only open a shop.
    - name: Put slipway-ci on the PATH
      shell: bash
      run: | # zizmor: ignore[github-env] the path holds no input
        python3 -I -S -c '' 2>/dev/null && python=python3 || python=python
        if ! python=$(command -v "$python"); then
          echo "::error::Slipway needs Python 3.10 or later, and this runner has no python3 on its PATH."
          exit 1
        fi
        mkdir -p "$RUNNER_TEMP/slipway-bin"
        {
          echo '#!/usr/bin/env bash'
          printf 'export SLIPWAY_KEPT_%s="$%s" %s=%q\n' \
            LD_LIBRARY_PATH{,,} "$LD_LIBRARY_PATH" MSYS2_ARG_CONV_EXCL{,,} '*'
          printf 'exec %q -I -B -X utf8 %q "$@"\n' "$python" "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py"
        } > "$RUNNER_TEMP/slipway-bin/slipway-ci"
        chmod +x "$RUNNER_TEMP/slipway-bin/slipway-ci"
        echo "$RUNNER_TEMP/slipway-bin" >> "$GITHUB_PATH"

    # actions/checkout would use one token for every repo, and fetch neither ssh:// addresses nor submodules' LFS files.
    - name: Fetch the submodules and LFS files
      if: inputs.lfs == 'true' || inputs.submodules == 'true' || inputs.token-name != ''
      shell: bash
      env:
        LFS: ${{ inputs.lfs }}
        SUBMODULES: ${{ inputs.submodules }}
        JOB_TOKEN: ${{ github.token }}
        CHECKOUT_TOKEN_NAME: ${{ inputs.token-name }}
        CHECKOUT_TOKEN: ${{ inputs.token }}
      run: slipway-ci fetch-files

    - name: Set up Python
      if: inputs.python != ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python }}
