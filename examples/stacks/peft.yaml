# The shape of huggingface/peft's CI. Its legs are in ../libraries/peft/.github/slipway.yaml.
production: true
github: {owner: acme, deploy_app: 123456}
staging: {registry: dockerhub, name: acme/ci-staging}
repos:
  peft:
    adopt: true
    visibility: public
    protect: ["v*-release"]
    teams: {research: push, infra: admin}
    grants: {runners: true, secrets: [HF_TOKEN, SLACK_TOKEN]}
    daily: {cron: "0 2 * * *"}
    images: {matrix: docker/images.yaml, registries: dockerhub, publish: {daily: latest}}
    jobs:
      pr-docs:
        uses: huggingface/doc-builder/.github/workflows/build_pr_documentation.yml@7ccf6c02dc2e3aea1b07f6668f783b20c3bf407c
        with:
          package: peft
          commit_sha: ${{ github.event.pull_request.head.sha }}
          pr_number: ${{ github.event.number }}
      docs:
        uses: huggingface/doc-builder/.github/workflows/build_main_documentation.yml@7ccf6c02dc2e3aea1b07f6668f783b20c3bf407c
        when: push
        with: {package: peft, commit_sha: "${{ github.sha }}", notebook_folder: peft_docs}
        secrets: {token: HUGGINGFACE_PUSH, hf_token: HF_DOC_BUILD_PUSH}
      slack:
        uses: .github/workflows/slack.yml
        when: daily
        after: tests
        with: {result: "{result}"}
        secrets: SLACK_TOKEN
