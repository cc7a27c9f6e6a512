name: Start
description: Checks out the library, and puts slipway-ci on the PATH
inputs:
  checkout: {description: "history, commit, settings (only .github) or nothing", default: history}
  approved-commit: {description: "Under pull_request_target, the commit that a maintainer approved", default: ""}
  python: {description: A version of Python for the steps that follow, default: ""}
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

    # The launcher keeps the runner's own Python, whatever a later step puts on the PATH.
    - name: Put slipway-ci on the PATH
      shell: bash
      run: | # zizmor: ignore[github-env] the path holds no input
        mkdir -p "$RUNNER_TEMP/slipway-bin"
        printf '#!/usr/bin/env bash\nexec %q -I -B %q "$@"\n' \
          "$(command -v python3)" "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" > "$RUNNER_TEMP/slipway-bin/slipway-ci"
        chmod +x "$RUNNER_TEMP/slipway-bin/slipway-ci"
        echo "$RUNNER_TEMP/slipway-bin" >> "$GITHUB_PATH"

    - name: Set up Python
      if: inputs.python != ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python }}
