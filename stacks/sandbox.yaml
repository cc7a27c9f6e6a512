# yaml-language-server: $schema=schema.json
# What `slipway sandbox up` applies, to stand-ins on this machine.
extends: base.yaml
production: true # so that a release can be rehearsed
github: {owner: acme, deploy_app: 123456}
aws: {region: us-west-2, account: "123456789012"}
