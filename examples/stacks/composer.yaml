# The shape of mosaicml/composer's CI: images in two waves, one code base under two PyPI names, and GPU tests on an
# outside service. Its 23 legs are in ../libraries/composer/.github/slipway.yaml.
production: true
github: {owner: acme, deploy_app: 123456}
staging: {registry: dockerhub, name: acme/ci-staging}
repos:
  composer:
    visibility: public
    protect: ["release/**"]
    teams: {research: push, infra: admin}
    grants: {secrets: [MCLOUD_API_KEY, MCLOUD_DAILY_API_KEY, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, GCS_KEY]}
    fork_secrets: true
    daily: {cron: "30 2 * * *", on_push: true}
    images:
      matrix: docker/build_matrix.yaml
      context: docker
      after: {composer_stage: pytorch_stage}
      commit_args: {COMPOSER_INSTALL_COMMAND: "mosaicml[all]@git+https://github.com/{repo}.git@{commit}"}
      release_args: {COMPOSER_INSTALL_COMMAND: "mosaicml[all]=={version}"}
    release: {pypi: token, images: true, packages: {mosaicml: {}, composer: {env: {COMPOSER_PACKAGE_NAME: composer}}}}
