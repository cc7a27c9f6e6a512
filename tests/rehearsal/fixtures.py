"""For tests that rehearse the generated workflows."""

import os
import platform
import shutil

import pytest

from tests.sandbox.projects import CHECKOUT

needs_engine = pytest.mark.skipif(
    not os.environ.get("DOCKER_HOST"),
    reason="NOT TESTED: images need a Docker engine, and DOCKER_HOST names none (see .ci/docker-engine)",
)
on_x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="NOT TESTED: other jobs run on this machine"
)


def deployed(start_sandbox, stack, *, grants=False):
    """Applies `stack`, seeds the example library, and returns a Rehearsal of its repo `trainer`.

    `start_sandbox` is the fixture `new_sandbox` or `module_sandbox`. The stack may extend base.yaml or example.yaml,
    which is the checkout's sandbox.yaml. Its base holds the library's legs, unless `grants` leaves them to the library.
    """
    from slipway.rehearsal import Rehearsal
    from slipway.sandbox import example
    from tests.sandbox.projects import QUICKLY, base_with_tests, write_stack

    box = start_sandbox({"github": {"owner": "acme", "deploy_app": 123456}})
    write_stack(box, (CHECKOUT / "stacks" / "base.yaml").read_text() if grants else base_with_tests(), "base")
    shutil.copy(CHECKOUT / "stacks" / "sandbox.yaml", box.project / "stacks" / "example.yaml")
    write_stack(box, stack)
    box.seed()
    box.up(env=QUICKLY)
    example.seed(box.github, box.stack)
    rehearsal = Rehearsal(box, box.stack.full_name(example.KEY))
    assert rehearsal.engine or not os.environ.get("DOCKER_HOST"), "No engine answers at DOCKER_HOST"
    return rehearsal
