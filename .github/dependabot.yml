version: 2
updates:
  # The pins of every action that the generated workflows use. After a bump, run `make generated`.
  - package-ecosystem: github-actions
    directories: [/slipway/workflows/pins, /slipway/ci/actions/*]
    schedule: {interval: monthly}
    cooldown: {default-days: 7}
