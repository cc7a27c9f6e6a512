"""A node's life. The user data powers the machine off when this ends, however it ends."""

import contextlib
import os
import socket
import threading
import time
from functools import partial
from pathlib import Path

from . import leader, runner
from .cloud import Cloud
from .config import GROUP_VARIABLE, Config, Group, NodeError, Settings
from .link import Link
from .log import KeptLog, log
from .preparation import HOME, prepare
from .waiting import in_background, output_of, retry
from .worker import Worker

CONFIG_SECONDS = 600


def boot(settings: Settings) -> None:
    cloud, reported = Cloud(settings), False
    kept_log = KeptLog(settings, cloud, settings.path(HOME) / "runner")
    log.info("%s is a %s in %s", cloud.instance_id, cloud.instance_type, cloud.zone)
    try:
        config = cloud.take_config(time.time() + CONFIG_SECONDS)
        log.info("it is rank %d of %d for %s run %d", config.rank, len(config.peers), config.repository, config.run)
        minutes = max(0, int(config.deadline - time.time()) // 60)
        output_of(settings.path("usr/sbin/shutdown"), "-P", f"+{minutes}")
        _admit_only(config.peers, settings)
        group = prepare(settings, config, cloud)
        cloud.report("ok")
        reported = True
        log.info("ready")
        in_background(kept_log.upload)
        _serve(settings, config, group, kept_log.path)
    except Exception as error:
        reason = str(error) or type(error).__name__
        log.error("%s", reason, exc_info=not isinstance(error, NodeError))
        kept_log.upload()  # Before the report, on which the controller ends the node and reads the log.
        if not reported:
            with contextlib.suppress(NodeError):
                cloud.report(reason)
        raise
    log.info("powering off")
    kept_log.upload()


def _serve(settings: Settings, config: Config, group: Group, log_file: Path) -> None:
    if config.rank:
        with socket.create_server(group.peers[config.rank]) as listener:
            Worker(group, listener).serve(config.start_by)
    else:
        _lead(settings, config, group, log_file)


def _admit_only(peers: list[str], settings: Settings) -> None:
    """The security group lets in the whole pool, but torch's rendezvous trusts whoever can reach it."""
    insert = (settings.path("usr/sbin/iptables"), "--wait", "--insert", "INPUT")
    output_of(*insert, "--in-interface", "e+", "--protocol", "tcp", "--syn", "--jump", "REJECT")
    output_of(*insert, "--source", ",".join(peers), "--jump", "ACCEPT")


def _lead(settings: Settings, config: Config, group: Group, log_file: Path) -> None:
    rank_lost = threading.Event()

    def watch(link: Link) -> None:
        link.wait_for_end()
        rank_lost.set()

    for rank in range(1, len(group.peers)):
        link = retry(partial(leader.join, rank, group), config.start_by)
        threading.Thread(target=watch, args=[link], daemon=True).start()
    env = {
        **os.environ,
        "HOME": str(settings.path(f"home/{settings.user}")),
        "USER": settings.user,
        "LANG": "C.UTF-8",
        "PATH": f"{settings.path('usr/local/bin')}:{os.environ['PATH']}",
        GROUP_VARIABLE: str(group.path("group.json")),
    }
    runner.serve(config, group.path("runner"), settings.user, env, rank_lost, log_file)
