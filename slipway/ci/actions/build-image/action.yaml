name: Build an image
description: Builds one image of the config, and can push it. It follows the action start, and any login
inputs:
  inputs: {description: toJSON(inputs) of docker-configure-build-push, required: true}
  build-secrets: {description: "For the image's BUILD.secrets: one NAME=<JSON string> a line", default: ""}
runs:
  using: composite
  steps:
    - name: Download the plan
      if: fromJSON(inputs.inputs).plan
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: plan-${{ fromJSON(inputs.inputs).plan }}
        path: ${{ runner.temp }}/plan

    # A pull request can write to the Actions cache, so the binary does not come from there.
    - name: Set up Buildx
      if: fromJSON(inputs.inputs).push
      uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
      with:
        cache-binary: false

    - name: Download the staged digests
      if: fromJSON(inputs.inputs).push
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: staged-*
        merge-multiple: true
        path: ${{ runner.temp }}/staged

    - name: Build
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        BUILD_SECRETS: ${{ inputs.build-secrets }}
      run: slipway-ci build-image

    - name: Hand on the digest
      if: fromJSON(inputs.inputs).push
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: staged-${{ fromJSON(inputs.inputs).image }}
        path: ${{ runner.temp }}/staged/${{ fromJSON(inputs.inputs).image }}.txt
        if-no-files-found: error
        overwrite: true
