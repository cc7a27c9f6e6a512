name: Gate
description: Fails unless every required task that is due has passed, and writes the table of the run's legs
inputs:
  needs: {description: toJSON(needs), default: ""}
  judge: {description: "gate, result (only output that of the tests), issue (open or close the daily issue in place of failing), wake (a newer run that was cancelled) or nothing", default: gate}
  table: {description: Whether to write the table, default: "true"}
outputs:
  result: {description: "success, failure or cancelled", value: "${{ steps.gate.outputs.result }}"}
runs:
  using: composite
  steps:
    - name: Download the plan
      if: inputs.judge == 'gate' || inputs.judge == 'result' || inputs.judge == 'issue'
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: plan-*
        merge-multiple: true
        path: ${{ runner.temp }}/plan

    - name: Check every task's result
      id: gate
      if: inputs.judge == 'gate' || inputs.judge == 'result'
      shell: bash
      env:
        JUDGE: ${{ inputs.judge }}
        NEEDS: ${{ inputs.needs }}
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" gate

    - name: Re-run a newer run that this one cancelled
      if: inputs.judge == 'wake'
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" wake

    - name: Delete the caches that Slipway 0.2 left open to forks
      if: >-
        always() && inputs.judge == 'gate' && github.event_name == 'pull_request'
        && github.event.pull_request.head.repo.full_name == github.repository
      continue-on-error: true
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" delete-older-caches

    # The table cannot fail a gate.
    - name: Download the legs' results
      if: always() && inputs.table == 'true'
      continue-on-error: true
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: "*results-*"
        path: ${{ runner.temp }}/results

    - name: Sum up the legs
      if: always() && inputs.table == 'true'
      continue-on-error: true
      shell: bash
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" report

    - name: Open, update or close the issue
      if: always() && inputs.judge == 'issue'
      shell: bash
      env:
        NEEDS: ${{ inputs.needs }}
        GITHUB_TOKEN: ${{ github.token }}
      run: python3 -I -B "$GITHUB_ACTION_PATH/../slipway/ci/__main__.py" daily-issue
