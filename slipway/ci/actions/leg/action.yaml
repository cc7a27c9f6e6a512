name: Leg
description: Runs one leg, from the plan or from a caller's inputs. It follows the action start
inputs:
  inputs: {description: toJSON(inputs) of a pytest workflow, required: true}
  secrets: {description: "More environment variables: one NAME=<JSON string> a line", default: ""}
  build-secrets: {description: "The same, for building the leg's image", default: ""}
  part: {description: "In a workflow that calls hooks between them: set-up, run or end", default: ""}
  outcomes: {description: "For the end, those of the other parts and of the hooks", default: ""}
outputs:
  hooks: {description: Whether the leg has any, value: "${{ steps.read.outputs.writes-hooks }}"}
  before: {description: Whether that hook is ready to be called, value: "${{ steps.hooks.outputs.before }}"}
  finally: {description: The same, value: "${{ steps.hooks.outputs.finally }}"}
runs:
  using: composite
  steps:
    - name: Download the plan
      if: fromJSON(inputs.inputs).plan && (inputs.part == '' || inputs.part == 'set-up')
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: plan-${{ fromJSON(inputs.inputs).plan }}
        path: ${{ runner.temp }}/plan

    - name: Read the leg
      id: read
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        PART: ${{ inputs.part }}
      run: slipway-ci read-leg

    - name: Download the staged digests
      if: steps.read.outputs.staged
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: staged-*
        merge-multiple: true
        path: ${{ runner.temp }}/staged

    - name: Download the wheels
      if: steps.read.outputs.runs && steps.read.outputs.wheel
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        name: dist
        path: ${{ runner.temp }}/dist

    - name: Set up Python
      id: python
      if: steps.read.outputs.python
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: ${{ steps.read.outputs.python }}
        update-environment: false

    - name: Download the other legs' files
      if: steps.read.outputs.downloads
      uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
      with:
        pattern: ${{ steps.read.outputs.downloads }}
        path: ${{ runner.temp }}/downloads

    - name: Set up the leg
      if: steps.read.outputs.sets-up
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        LEG_PYTHON: ${{ steps.python.outputs.python-path }}
      run: slipway-ci set-up-leg

    # GitHub never replaces an entry, so each save has a new key, and a restore takes the newest with the prefix.
    - name: Restore the cache
      if: steps.read.outputs.restores-cache
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/cache
        key: leg-cache/${{ fromJSON(inputs.inputs).name }}/${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: leg-cache/${{ fromJSON(inputs.inputs).name }}/

    # The runner signals only the step's own process when the job is cancelled.
    - name: Run the leg
      id: leg
      if: steps.read.outputs.runs
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        LEG_SECRETS: ${{ inputs.secrets }}
        BUILD_SECRETS: ${{ inputs.build-secrets }}
        LEG_PYTHON: ${{ steps.python.outputs.python-path }}
      run: exec slipway-ci leg

    - name: End the leg
      id: end
      if: always() && steps.read.outputs.ends
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        OUTCOMES: ${{ inputs.outcomes }}
      run: slipway-ci end-leg

    # Only masked copies are in this folder, however the steps above have ended.
    - name: Upload results and coverage
      if: always() && (steps.read.outputs.runs || steps.end.outputs.amended)
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.read.outputs.wheel && 'wheel-results' || 'results' }}-${{ fromJSON(inputs.inputs).name }}
        path: ${{ runner.temp }}/leg-results
        include-hidden-files: true
        if-no-files-found: ignore
        overwrite: true

    - name: Upload the leg's artifacts
      if: always() && steps.read.outputs.artifacts
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.read.outputs.wheel && 'wheel-artifacts' || 'artifacts' }}-${{ fromJSON(inputs.inputs).name }}
        path: ${{ steps.read.outputs.artifacts }}
        overwrite: true

    - name: Hand on the files that other legs download
      if: steps.end.outputs.files
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: files-${{ fromJSON(inputs.inputs).name }}
        path: ${{ steps.end.outputs.files }}
        if-no-files-found: error
        overwrite: true

    - name: Save the cache
      if: steps.read.outputs.saves-cache && steps.leg.outputs.cache-changed == 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/cache
        key: leg-cache/${{ fromJSON(inputs.inputs).name }}/${{ github.run_id }}-${{ github.run_attempt }}

    # A failed pool leg asks for this on a re-run with debug logging. Its results are uploaded by now.
    - name: Hold the leg for a shell
      if: ${{ !cancelled() && steps.leg.outputs.held }}
      shell: bash
      env:
        SLIPWAY_JOB_ID: ${{ job.check_run_id }}
      run: exec slipway-ci hold

    # This comes after the command and its hold, so that nothing of theirs can change what runs next.
    - name: Write the leg's hooks
      id: hooks
      if: always() && steps.read.outputs.writes-hooks
      shell: bash
      env:
        INPUTS: ${{ inputs.inputs }}
        PART: ${{ inputs.part }}
      run: slipway-ci write-hooks
