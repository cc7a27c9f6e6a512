name: Fetch the files
description: Downloads a release's files, and checks that they are those that the action hand-on uploaded
inputs:
  sha256: {description: The output of hand-on, required: true}
  artifact: {description: The artifact's name, default: dist}
  path: {description: "Where to put them, if not in dist under the runner's temporary folder", default: ""}
runs:
  using: composite
  steps:
    - name: Download
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.path || format('{0}/dist', runner.temp) }}

    - name: Check that they are the files that were built
      shell: bash
      env:
        DIST: ${{ inputs.path || format('{0}/dist', runner.temp) }}
        BUILT: ${{ inputs.sha256 }}
      run: |
        cd "$DIST"
        if [ "$(find . -type f -exec sha256sum {} + | LC_ALL=C sort | sha256sum | cut -c-64)" != "$BUILT" ]; then
          echo "::error::These are not the files that this run built. Another job has replaced them."
          exit 1
        fi
