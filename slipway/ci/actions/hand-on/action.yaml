name: Hand on the files
description: Uploads a release's files. Any job can replace an artifact, but no output, so it also outputs their hash
inputs:
  artifact: {description: The artifact's name, default: dist}
outputs:
  sha256: {description: What the action fetch checks, value: "${{ steps.built.outputs.sha256 }}"}
runs:
  using: composite
  steps:
    - name: Record what was built
      id: built
      shell: bash
      run: |
        cd "$RUNNER_TEMP/dist"
        echo "sha256=$(find . -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum | cut -c-64)" >> "$GITHUB_OUTPUT"

    - name: Upload
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/dist
        if-no-files-found: error
        overwrite: true
