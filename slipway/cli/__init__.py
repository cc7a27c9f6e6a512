"""Runs on a person's machine: the `slipway` command."""


def main() -> None:
    from .app import run

    run()
