name: Try the wheels
description: Installs and imports a release's wheels for this runner's system. It follows the action start
inputs:
  runner: {description: The job's label, required: true}
  python: {description: The version of Python to try them on, required: true}
runs:
  using: composite
  steps:
    - name: Download the wheels
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: dist
        path: ${{ runner.temp }}/dist

    - name: Set up Python
      id: python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ inputs.python }}
        allow-prereleases: true
        update-environment: false

    - name: Install and import
      shell: bash
      env:
        LABEL: ${{ inputs.runner }}
        VERSION: ${{ inputs.python }}
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: slipway-ci try-wheels "$LABEL" "$VERSION" "$PYTHON"
