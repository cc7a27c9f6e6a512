"""The `slipway-node` command."""

import argparse
import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from . import caches, leader
from .boot import boot
from .config import GROUP_VARIABLE, Group, NodeError, Settings
from .container import LegCommand


def _this_group(nodes: int | None) -> AbstractContextManager[Group]:
    if GROUP_VARIABLE not in os.environ:
        raise NodeError("this runs only in a job on a Slipway pool")
    group = Group.parse(Path(os.environ[GROUP_VARIABLE]).read_text())
    if nodes and nodes != len(group.peers):
        raise NodeError(f"the leg asks for {nodes} nodes, but its runner label asked for {len(group.peers)}")
    return nullcontext(group)


def main(group_of: Callable[[int | None], AbstractContextManager[Group]] = _this_group) -> int:
    options = _parser().parse_args()
    # A cancelled job is sent these. As exceptions, they let the containers be stopped.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        if options.command == "boot":
            boot(Settings(**json.loads(options.settings)))
            return 0
        if options.command == "pull":
            with group_of(None) as group:
                leader.pull(options.image, group)
            return 0
        env = {name: os.environ[name] for name in options.env if name in os.environ}
        more = (options.option, dict(options.cache), options.keep_entrypoint)
        leg = LegCommand(options.image, options.argv, env, options.workdir, options.collect, *more)
        with group_of(options.nodes) as group:
            return leader.run(leg, group, Path.cwd())
    except (NodeError, OSError) as error:
        print(f"slipway-node: {error}", file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="slipway-node")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("boot", help="what the user data starts").add_argument("settings")
    commands.add_parser("pull", help="pull an image from the nearest registry, on every node").add_argument("image")
    run = commands.add_parser("run", help="run a command in an image, on every node of this job")
    run.add_argument("--nodes", type=_count, default=1)
    run.add_argument("--image", required=True)
    run.add_argument("--env", action="append", default=[], metavar="NAME", help="a variable to pass on")
    run.add_argument("--collect", action="append", default=[], type=_glob, help="files to bring back from other ranks")
    run.add_argument("--workdir", default="/workspace", help="where the checkout is mounted")
    run.add_argument("--option", action="append", default=[], metavar="WORD", help="a word for `docker run`")
    run.add_argument(
        "--cache", action="append", default=[], type=_cache, metavar="NAME:FOLDER", help="a cache to mount"
    )
    run.add_argument("--keep-entrypoint", action="store_true", help="give the command to the image's entrypoint")
    run.add_argument("argv", nargs="+")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f'"{text}" is not 1 or more')
    return int(text)


def _cache(text: str) -> tuple[str, str]:
    name, _, folder = text.partition(":")
    if not caches.NAME.fullmatch(name) or not folder.startswith("/") or ":" in folder:
        raise argparse.ArgumentTypeError(f'"{text}" is not a name and a full path, such as pip:/root/.cache/pip')
    return name, folder


def _glob(text: str) -> str:
    if not Path(text).parts or Path(text).is_absolute() or ".." in Path(text).parts:
        raise argparse.ArgumentTypeError(f'"{text}" is not a glob inside the checkout')
    return text
