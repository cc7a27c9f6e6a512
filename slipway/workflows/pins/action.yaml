# Never run. It has the shape of an action so that Dependabot or Renovate can bump the pins.
name: Pins
description: The actions that generated workflows use, besides those in slipway/ci/actions
runs:
  using: composite
  steps:
    - uses: pulumi/actions@8e5e406f4007fca908480587cb9893c07090f58d # v7.0.0
    - uses: pypa/gh-action-pypi-publish@7245906fb61fa33a13554f9d5fb856fe61758086 # v1.14.3
