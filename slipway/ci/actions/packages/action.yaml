name: Packages
description: Builds the packages, or tries them, on Pythons that they support. It follows the action start
inputs:
  command: {description: build or try, required: true}
outputs:
  elsewhere: {description: The runners that have to try wheels for other systems, value: "${{ steps.try.outputs.elsewhere }}"}
runs:
  using: composite
  steps:
    - name: Choose the Pythons
      id: pythons
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
      run: slipway-ci choose-pythons "$COMMAND"

    - name: Set up those Pythons
      if: steps.pythons.outputs.versions
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ steps.pythons.outputs.versions }}
        allow-prereleases: true

    - name: Build
      if: inputs.command == 'build'
      shell: bash
      run: slipway-ci build-packages

    - name: Install and import
      id: try
      if: inputs.command == 'try'
      shell: bash
      run: slipway-ci try-packages
