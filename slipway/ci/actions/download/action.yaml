name: Download
description: Downloads the run's artifacts that match a pattern
inputs:
  pattern: {description: The artifacts' names, required: true}
  folder: {description: A folder under the runner's temporary one, required: true}
  merge: {description: Whether their files share that folder, default: "false"}
runs:
  using: composite
  steps:
    - name: Download
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ inputs.pattern }}
        merge-multiple: ${{ inputs.merge }}
        path: ${{ runner.temp }}/${{ inputs.folder }}
