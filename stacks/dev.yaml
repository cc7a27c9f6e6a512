# yaml-language-server: $schema=schema.json
extends: base.yaml
github: {owner: acme, deploy_app: 123456, repo_prefix: dev-}
aws: {region: us-west-2, account: "123456789012"}
staging: {keep_days: 3}
runners:
  monthly_budget_usd: 200
  pools: {efa: null}
repos:
  trainer:
    grants: {pools: {efa: null}} # so dev-trainer's own file can have no leg on that pool
