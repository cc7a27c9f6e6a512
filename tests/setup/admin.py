"""An admin at a terminal, who answers `slipway setup` and clicks through GitHub's pages."""

import base64
import html
import io
import re

import httpx
import pexpect

from tests.sandbox.commands import SLIPWAY

PROMPTS = {
    "owner": r"Your GitHub organization: ",
    "confirm": r"\[Y/n\]: ",
    "page": r"Open this page.*?(http://127\S+)\r\n.*?press Enter\.",
    "install": r"This waits until you have:\s+(http\S+)\r\n",
    "setting": r"(\S+), or Enter to skip: ",
}


def submit(page):
    """Send a page's form as a browser would, and return the address that GitHub redirects to."""
    action, manifest = (html.unescape(re.search(rf'{name}="(.*?)"', page)[1]) for name in ("action", "value"))
    reply = httpx.post(action, data={"manifest": manifest})
    assert reply.is_redirect, reply.text
    return reply.headers["location"]


class Admin:
    def __init__(self, box, *, over_ssh=False, state_in_s3=False):
        self.box, self.over_ssh, self.screen = box, over_ssh, io.StringIO()
        self.unset = ["GITHUB_TOKEN", *(["PULUMI_BACKEND_URL"] if state_in_s3 else [])]

    def start(self):
        env = {name: value for name, value in self.box.env.items() if "DISPLAY" not in name and name not in self.unset}
        options = {"cwd": self.box.project, "env": env, "encoding": "utf-8", "timeout": 300}
        self.process = pexpect.spawn(str(SLIPWAY), ["setup", "--stack", self.box.stack_name], **options)
        self.process.logfile_read = self.screen

    def next_prompt(self):
        """The kind of the next prompt and what it names, or None once the command has ended."""
        index = self.process.expect([*PROMPTS.values(), pexpect.EOF])
        if index == len(PROMPTS):
            self.process.close()
            assert "Traceback" not in self.screen.getvalue(), self.screen.getvalue()
            return None
        return list(PROMPTS)[index], *self.process.match.groups()

    def answer(self, kind, named=None):
        if kind == "install":
            httpx.post(named).raise_for_status()
        elif kind == "page" and self.over_ssh:
            self.process.sendline()
            self.process.expect(r"base64,(\S+)\r\n.*?press Enter\.")
            self.process.sendline(submit(base64.b64decode(self.process.match[1]).decode()))
        elif kind == "page":
            assert "/installations/new" in httpx.get(submit(httpx.get(named).text), timeout=120).headers["location"]
        else:
            self.process.sendline({"owner": "acme", "confirm": "y", "setting": f"typed-{named}"}[kind])

    def run(self, *, interrupting=False):
        """Run setup to its end. When `interrupting`, kill it the first time that it reaches each prompt."""
        self.start()
        answered, stopped_at = 0, set()
        while prompt := self.next_prompt():
            if interrupting and answered not in stopped_at:
                stopped_at.add(answered)
                self.process.terminate(force=True)
                self.start()
            else:
                self.answer(*prompt)
                answered += 1
        return self.process.exitstatus
