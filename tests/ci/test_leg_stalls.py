"""A leg that goes silent or runs out of time. These run on this machine's Python, and are dumped by the real py-spy."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from slipway.ci.job import StepError
from slipway.ci.legs import deadline, dumping, log, running, started, watchdog
from tests.ci.legs import own_call, record, uploaded
from tests.node.machines import eventually

pytestmark = pytest.mark.slow

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest -q -p no:cacheprovider"
HANGS = """\
import os, threading
def wait_for_ever():
    password = "a local value"
    open("ready", "w").write(str(os.getpid()))
    threading.Event().wait()
def test_passes(): pass
def test_hangs(): wait_for_ever()
"""


@pytest.fixture
def leg(checkout, monkeypatch):
    """Silence counts once there is a file `ready`, so that a slow machine does not stall before it should."""
    monkeypatch.setattr(started.Started, "has_begun", lambda _: Path("ready").exists())
    checkout.write({"test_a.py": HANGS})

    def leg(command, stall=1, timeout=0, **env):
        inputs = {"python": "3", "command": command, "stall-minutes": stall / 60, "timeout-minutes": timeout / 60}
        return own_call(inputs, LEG_PYTHON=sys.executable, **env)

    return leg


def titles(text):
    return re.findall(r"(?m)^::error(?: .*?title=(.*?))?::", text)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_silent_leg_is_stopped_and_says_where_it_was_without_secrets_locals_or_other_peoples_processes(leg, checkout):
    checkout.write({"../bin/nvidia-smi": "#!/bin/sh\necho index, name; echo 0, NVIDIA L4"})
    Path("../bin/nvidia-smi").chmod(0o755)
    path = f"{Path('../bin').resolve()}:{os.environ['PATH']}"
    with subprocess.Popen([sys.executable, "-c", "input('a stranger')"], stdin=subprocess.PIPE) as stranger:
        # Its parent ends at once, as a daemon's does.
        command = f"({PYTEST} -o key=$TOKEN -o made=t$(date +%s%N) &); sleep 600; true"
        ran = leg(command, LEG_SECRETS='TOKEN="hush-hush"', PATH=path)
        assert stranger.poll() is None
        stranger.kill()
    assert titles(ran.log) == ["Stalled", "unit%3A test_a.py%3A%3Atest_hangs", ""]
    assert "`stall_minutes: 0`" in ran.log
    assert (record()["outcome"], record()["stalled"]) == ("failed", True)
    assert record()["cause"].endswith("while running test_a.py::test_hangs. Until then: 1 passed.")
    assert record()["stuck"].startswith("1 process in wait_for_ever (test_a.py:5), calling ")
    dump = (uploaded() / "test-results/stacks/rank0.txt").read_text()
    for text in (ran.summary, dump):
        assert [
            word for word in ("test_hangs (", "key=*** -o made=...", "0, NVIDIA L4", "sleep 600") if word not in text
        ] == []
        assert [word for word in ("hush", "made=t1", "a local value", "a stranger") if word in text] == []
    assert "With native frames" in dump
    assert has_ended(int(Path("ready").read_text()))


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("touch ready; for n in $(seq 30); do printf .; sleep 0.1; done", marks=pytest.mark.exhaustive),
        f"{PYTEST} test_b.py > log & until [ -e done ]; do sleep 0.1; done; while kill -0 $!; do echo; sleep 0.1; done",
    ],
    ids=["prints", "finishes tests"],
)
def test_a_leg_that_shows_life_is_left_alone(leg, checkout, command):
    tests = "".join(f"def test_{n}(): open('ready', 'w').close(); time.sleep(0.1)\n" for n in range(30))
    checkout.write({"test_b.py": f"import time\n{tests}def test_last(): open('done', 'w').close()"})
    assert leg(command, stall=2).ok


def test_a_process_that_prints_on_after_its_leg_does_not_hide_the_legs_annotations(tmp_path, monkeypatch, capfd):
    monkeypatch.setattr(log, "_LINGER_SECONDS", 0)
    chatter = f"(until [ -e {tmp_path}/end ]; do printf x; sleep 0.01; done) &"
    with (output := log.Log()).start(["sh", "-c", chatter], dict(os.environ)) as process:
        process.wait()
    size = output.size
    eventually(lambda: output.size > size + 2)
    print("::error::It failed.", flush=True)
    shown = capfd.readouterr().out
    (tmp_path / "end").touch()
    assert "\n::error::" in shown
    eventually(lambda: capfd.readouterr().out.endswith("x\n"))


def test_a_leg_that_goes_well_fetches_nothing(leg, monkeypatch):
    monkeypatch.setattr(dumping.Dumper, "fetch", lambda _: pytest.fail("py-spy was fetched"))
    assert leg("touch ready; sleep 1.1", stall=1200, timeout=3600).ok


def test_a_leg_that_is_about_to_time_out_fails_with_its_stacks_counting_from_the_start_of_its_job(leg, checkout):
    checkout.write({"../slipway-bin/slipway-ci": "", "ready": ""})
    os.utime("../slipway-bin/slipway-ci", (0, time.time() - 3600 + 32))
    ran = leg("while true; do echo; sleep 0.5; done", stall=0, timeout=3600)
    assert titles(ran.log) == ["Out of time", ""]
    assert (record()["outcome"], record()["stalled"]) == ("failed", False)
    assert record()["cause"] == "The leg unit was stopped just before its timeout of 60 minutes."
    assert "=== Process" in (uploaded() / "test-results/stacks/rank0.txt").read_text()


def test_a_leg_that_ends_between_its_dump_and_its_stop_passes(leg, monkeypatch):
    monkeypatch.setattr(watchdog, "_DUMP_SECONDS", 900)
    monkeypatch.setattr(watchdog, "_UPLOAD_SECONDS", 0)
    monkeypatch.setattr(deadline, "of_the_job", lambda _: time.monotonic() + 800)
    ran = leg("touch ready; until ls .git/slipway/bin-*/py-spy; do sleep 0.1; done", stall=0, timeout=3600)
    assert (ran.ok, ran.summary, record()["stuck"]) == (True, "", "")


def test_a_clock_that_is_set_or_a_laptop_that_slept_takes_no_time_from_a_leg(leg, monkeypatch):
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 7200 * Path("ready").exists())
    assert leg("touch ready; sleep 1.5", stall=0, timeout=3600).ok


def test_the_time_that_an_image_takes_to_build_counts_where_no_job_began_it(leg, monkeypatch):
    def build(*arguments, real=running._place):
        monkeypatch.setattr(time, "monotonic", lambda real=time.monotonic: real() + 3600)
        return real(*arguments)

    monkeypatch.setattr(running, "_place", build)
    assert titles(leg("sleep 5", stall=0, timeout=3600).log) == ["Out of time", ""]


def test_a_jobs_time_began_with_the_runners_worker(tmp_path):
    (worker := tmp_path / "Runner.Worker").symlink_to("/bin/sh")
    ask = "from slipway.ci.legs import deadline; print(deadline.in_unix_time(deadline.of_the_job(1)))"
    before = time.time()
    argv = [worker, "-c", 'date +%s.%N; sleep 1; "$0" -c "$1"; true', sys.executable, ask]
    after, ends_at = map(float, subprocess.check_output(argv, text=True).split())
    assert before - 0.1 < ends_at - 60 < after + 0.1


@pytest.mark.exhaustive
def test_the_stall_keeps_its_place_among_githubs_ten_errors(leg, checkout):
    checkout.write({"test_0.py": "".join(f"def test_{n}(): assert 0\n" for n in range(12))})
    found = titles(leg(PYTEST).log)
    assert (found[0], len(found)) == ("Stalled", 10)


def test_the_stall_is_a_warning_if_the_command_has_used_up_githubs_errors(leg):
    ran = leg("for n in $(seq 10); do echo ::error::$n; done; touch ready; sleep 600", stall=0.3)
    assert "::warning title=Stalled::" in ran.log


def test_without_py_spy_a_stalled_leg_is_still_stopped_and_says_why_it_has_no_stack(leg, monkeypatch):
    def fail(*_):
        raise StepError("PyPI is down.")

    monkeypatch.setattr(dumping.Dumper, "put_in_checkout", fail)
    ran = leg(PYTEST)
    assert "py-spy is missing: PyPI is down." in ran.summary
    assert "running test_a.py::test_hangs" in ran.summary


IN_THE_KERNEL = """\
import os
os.mkfifo("pipe")
os.system("(sleep 0.2; echo 1 > ready) &")
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 3, "pipe", os.O_RDONLY, 0)])
"""


@pytest.mark.exhaustive
def test_a_process_that_cannot_be_paused_and_an_nvidia_smi_that_hangs_cost_no_stack(leg, checkout, monkeypatch):
    checkout.write({"a.py": IN_THE_KERNEL, "../bin/nvidia-smi": "#!/bin/sh\nexec sleep 20"})
    Path("../bin/nvidia-smi").chmod(0o755)
    monkeypatch.setattr(watchdog, "_DUMP_SECONDS", 2)
    ran = leg("python a.py", PATH=f"{Path('../bin').resolve()}:{os.environ['PATH']}")
    assert "<module> (a.py:4)" in ran.summary
    assert "It waits in the kernel, in " in ran.summary
    assert "It did not answer in" in ran.summary.partition("GPUs")[2]


def test_a_legs_own_summary_cannot_make_github_drop_the_stacks(leg):
    ran = leg("head -c 1048500 /dev/zero | tr '\\0' a >> $GITHUB_STEP_SUMMARY; touch ready; sleep 600", stall=0.5)
    assert "sleep 600" in ran.summary
    assert len(ran.summary) < 1 << 20


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")
def test_without_proc_a_silent_leg_is_stopped_with_its_children_and_the_log_says_why_it_has_no_stacks(leg, monkeypatch):
    monkeypatch.setattr(started, "_PROC", Path("no-proc"))
    monkeypatch.setattr(started.StartedOnRunner, "has_stacks", False)
    monkeypatch.setattr(dumping.Dumper, "fetch", lambda _: pytest.fail("py-spy is of no use here"))
    ran = leg(f"({PYTEST}; true); true")
    assert record()["cause"].endswith("while running test_a.py::test_hangs. Until then: 1 passed.")
    assert "stacks can be read only on Linux" in ran.log
    eventually(lambda: has_ended(int(Path("ready").read_text())))
