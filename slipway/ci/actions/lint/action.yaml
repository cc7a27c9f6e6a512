name: Lint
description: Runs pre-commit, or the repo's own command. It follows the action start
inputs:
  inputs: {description: toJSON(inputs) of code-quality, required: true}
runs:
  using: composite
  steps:
    - name: Download the plan
      if: fromJSON(inputs.inputs).plan
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: plan-${{ fromJSON(inputs.inputs).plan }}
        path: ${{ runner.temp }}/plan

    - name: Check the code
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
      run: exec slipway-ci lint
