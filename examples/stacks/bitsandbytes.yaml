# The shape of bitsandbytes' CI. Its legs are in ../libraries/bitsandbytes/.github/slipway.yaml.
production: true
github: {owner: acme, deploy_app: 123456}
repos:
  bitsandbytes:
    visibility: public
    teams: {research: push, infra: admin}
    grants: {runners: true}
    daily: {cron: "15 2 * * *"}
    jobs:
      pr-docs:
        uses: huggingface/doc-builder/.github/workflows/build_pr_documentation.yml@7ccf6c02dc2e3aea1b07f6668f783b20c3bf407c
        with:
          package: bitsandbytes
          repo_owner: acme
          version_tag_suffix: ""
          commit_sha: ${{ github.event.pull_request.head.sha }}
          pr_number: ${{ github.event.number }}
      docs:
        uses: huggingface/doc-builder/.github/workflows/build_main_documentation.yml@7ccf6c02dc2e3aea1b07f6668f783b20c3bf407c
        when: push
        with: {package: bitsandbytes, repo_owner: acme, version_tag_suffix: "", commit_sha: "${{ github.sha }}"}
        secrets: {hf_token: HUGGINGFACE_PUSH}
    release:
      tags: "{version}"
      pypi: trusted
      nightly: github
      packages:
        bitsandbytes:
          sdist: false
          env: {BNB_SKIP_CMAKE: "1"}
          wheels:   # each joins the libraries that the legs of its platform have compiled
            matrix:
              - {name: linux, os: ubuntu-22.04, arch: X64}
              - {name: linux-arm, os: ubuntu-22.04-arm, arch: ARM64}
              - {name: windows, os: windows-2025, arch: X64}
              - {name: windows-arm, os: windows-11-arm, arch: ARM64}
              - {name: macos, os: macos-15, arch: ARM64}
            runner: "{os}"
            python: "3.12"
            downloads: "{name}"
            run: |
              cp output/*/*/* bitsandbytes/ && pip install build wheel && python -m build --wheel
              platform=$(python .github/scripts/set_platform_tag.py {arch})
              python -m wheel tags --remove --python-tag=py3 --abi-tag=none --platform-tag="$platform" dist/*.whl
