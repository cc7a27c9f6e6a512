name: Stage
description: Decides which of a stage's tasks can start, now that the stages before it have ended
inputs:
  plan: {description: The plan's id, required: true}
  stage: {description: The stage's name, required: true}
outputs:
  ready: {description: The matrices, value: "${{ steps.stage.outputs.ready }}"}
runs:
  using: composite
  steps:
    - name: Download the plan
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: plan-${{ inputs.plan }}
        path: ${{ runner.temp }}/plan

    - name: Plan the stage
      id: stage
      shell: bash
      env:
        PLAN: ${{ inputs.plan }}
        STAGE: ${{ inputs.stage }}
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" stage
