name: slack
on:
  workflow_call:
    inputs:
      result: {type: string, required: true}
    secrets:
      SLACK_TOKEN: {required: true}
permissions: {}
jobs:
  post:
    name: Post
    runs-on: ubuntu-24.04
    steps:
      - uses: huggingface/hf-workflows/.github/actions/post-slack@3f88d63d3761558a32e8e46fc2a8536e04bb2aea # main
        with:
          slack_channel: peft-ci
          slack_token: ${{ secrets.SLACK_TOKEN }}
          title: The nightly images and GPU tests
          status: ${{ inputs.result }}
