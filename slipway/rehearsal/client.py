"""What a job runs in place of an action or of `docker`: it asks the rehearsal, then does as it is told.

It starts many times a job, so it runs as a file and imports only the standard library.
"""

import json
import os
import socket
import subprocess
import sys


def main(address: str, *argv: str) -> int:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        stdin = sys.stdin.read() if "--password-stdin" in argv else ""
        request = {"argv": argv, "env": dict(os.environ), "cwd": os.getcwd(), "stdin": stdin}  # noqa: PTH109
        connection.sendall(json.dumps(request).encode() + b"\n")
        reply = json.load(connection.makefile("rb"))
    if reply["message"]:
        print(reply["message"], file=sys.stderr, flush=True)
    for command in reply["commands"][:-1]:
        if status := subprocess.call(command):
            return status
    for command in reply["commands"][-1:]:
        os.execvp(command[0], command)
    return int(reply["status"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
