# Previews each stack on pull requests, and reports drift daily. It does nothing until a stack with a
# `previews` section has been deployed. Written by: python -m slipway.previews write-workflow
#
# Use no cache here: whatever a run saves, the default branch would restore.
name: previews
on: # zizmor: ignore[dangerous-triggers] only the default branch may reach the secrets, and the plan job decides what runs
  pull_request_target:
  issue_comment:
    types: [created]
  schedule:
    - cron: "43 5 * * *"
  workflow_dispatch:
permissions: {}
concurrency:
  group: previews-${{ github.event.comment.id || github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  plan:
    name: plan
    if: >-
      contains(toJSON(vars), 'SLIPWAY_PREVIEW_')
      && (github.event_name != 'issue_comment'
      || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/preview')))
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {contents: read, pull-requests: read} # to find its head commit
    outputs: {plan: "${{ steps.plan.outputs.plan }}"}
    steps:
      - name: Check out the default branch
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {fetch-depth: 0, persist-credentials: false}
      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.12"}
      - name: Install Slipway
        run: make setup
      - name: Decide what may be previewed
        id: plan
        env:
          GITHUB_TOKEN: ${{ github.token }}
          VARIABLES: ${{ toJSON(vars) }}
          ARCHIVE: ${{ runner.temp }}/project.tar
        run: .venv/bin/python -m slipway.previews plan
      - name: Upload the files to preview
        if: fromJSON(steps.plan.outputs.plan).targets[0]
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: {name: project, path: "${{ runner.temp }}/project.tar", overwrite: true, retention-days: 7}

  preview:
    name: preview ${{ matrix.target.stack }}
    needs: [plan]
    if: fromJSON(needs.plan.outputs.plan).targets[0]
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions: {id-token: write} # to assume the read-only role
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.plan.outputs.plan).targets }}
    environment: slipway-preview-${{ matrix.target.stack }}
    steps:
      - name: Download the files to preview
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {name: project, path: "${{ runner.temp }}"}

      - name: Unpack them
        env:
          ARCHIVE: ${{ runner.temp }}/project.tar
        run: tar --extract --file "$ARCHIVE"

      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.12"}

      - name: Install Slipway
        run: make setup

      - name: Install Pulumi
        uses: pulumi/actions@8e5e406f4007fca908480587cb9893c07090f58d # v7.0.0
        with: {pulumi-version: "^3"}

      - name: Assume the read-only role
        if: matrix.target.role
        uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with: {role-to-assume: "${{ matrix.target.role }}", aws-region: "${{ matrix.target.region }}"}

      - name: Preview
        env:
          TARGET: ${{ toJSON(matrix.target) }}
          TASK: ${{ fromJSON(needs.plan.outputs.plan).task }}
          RESULTS: ${{ runner.temp }}/results
          PREVIEW_APP_ID: ${{ secrets.PREVIEW_APP_ID }}
          PREVIEW_APP_PRIVATE_KEY: ${{ secrets.PREVIEW_APP_PRIVATE_KEY }}
          PREVIEW_PULUMI_TOKEN: ${{ secrets.PREVIEW_PULUMI_TOKEN }}
        run: .venv/bin/python -m slipway.previews preview

      - name: Upload the result
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: result-${{ matrix.target.stack }}
          path: ${{ runner.temp }}/results
          overwrite: true
          retention-days: 7

  report:
    name: report
    needs: [plan, preview]
    if: >-
      !cancelled() && needs.plan.result == 'success'
      && fromJSON(needs.plan.outputs.plan).task != 'nothing'
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {contents: read, issues: write, pull-requests: write} # to report drift, and to comment
    steps:
      - name: Check out the default branch
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with: {persist-credentials: false}
      - name: Set up Python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with: {python-version: "3.12"}
      - name: Install Slipway
        run: make setup
      - name: Download the results
        uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: {pattern: result-*, merge-multiple: true, path: "${{ runner.temp }}/results"}
      - name: Write the comment, or the drift report
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PLAN: ${{ needs.plan.outputs.plan }}
          RESULTS: ${{ runner.temp }}/results
        run: .venv/bin/python -m slipway.previews report
