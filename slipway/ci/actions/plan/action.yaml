name: Plan
description: Reads .github/slipway.yaml, and decides what this run starts. Outputs hold only routing
inputs:
  pipeline: {description: The pipeline to plan, required: true}
outputs:
  id: {description: "The plan's id, for the gate", value: "${{ steps.plan.outputs.id }}"}
  due: {description: "Which of the pipeline's other jobs are due, each between colons", value: "${{ steps.plan.outputs.due }}"}
  legs: {description: The required tasks, value: "${{ steps.plan.outputs.legs }}"}
  optional: {description: The optional legs that can start at once, value: "${{ steps.plan.outputs.optional }}"}
  later: {description: The optional legs that wait for required tasks, value: "${{ steps.plan.outputs.later }}"}
  lint: {description: "In a release, the lint", value: "${{ steps.plan.outputs.lint }}"}
  wheels: {description: "In a release, the builds of wheels", value: "${{ steps.plan.outputs.wheels }}"}
runs:
  using: composite
  steps:
    - name: Check out
      uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
      with:
        fetch-depth: 0
        persist-credentials: false

    - name: Plan
      id: plan
      shell: bash
      env:
        PIPELINE: ${{ inputs.pipeline }}
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" plan

    # A plan that fails may still start the tasks that it can.
    - name: Hand on the plan
      if: ${{ !cancelled() && steps.plan.outputs.artifact }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.plan.outputs.artifact }}
        path: ${{ runner.temp }}/plan
        if-no-files-found: error

    - name: Hand on the results of earlier runs
      if: ${{ !cancelled() && steps.plan.outputs.has-earlier-results }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: results-.earlier
        path: ${{ runner.temp }}/earlier
        include-hidden-files: true
        overwrite: true

    - name: Hand on the files of earlier runs
      if: ${{ !cancelled() && steps.plan.outputs.has-earlier-files }}
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: files-.earlier
        path: ${{ runner.temp }}/earlier-files
        overwrite: true
