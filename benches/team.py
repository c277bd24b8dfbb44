"""An orchestrator's whole loop: each of 20 agents is spawned, prompted, awaited, read and ended."""

import contextlib
import ctypes
import os
import re
import shlex
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import libtmux
import psutil

import paneproof as pp
import rig
import sshd
from stage import SLEEP
from timing import Target, check

AGENTS = 20
AGENT = [sys.executable, "-IS", str(Path(__file__).with_name("agent.py"))]
POLL, BEFORE_ENTER = 0.1, 0.2
SET_CHILD_SUBREAPER = 36


def delay_of(text, number, noticed):
    """Checks that the whole answer was read, and gives the seconds that its notice took."""
    check(text.count(f" of answer {number}:") == 10, f"an answer was not read whole: {text}")
    return noticed - float(re.search(rf"at (\S+) finished {number}\.", text)[1])


def with_paneproof(tmux, seed, prompts):
    pin = tmux.spawn([*AGENT, seed], session="main")
    for number in range(prompts):
        mark = tmux.submit(pin, f"task {number}").mark
        found = tmux.wait_for(pin, f"finished {number}.", since=mark)
        yield delay_of(found.text, number, time.monotonic())
    check(tmux.kill(pin).ok, "an agent was left")


def poll(capture, wanted):
    while wanted not in (text := capture()):
        time.sleep(POLL)
    return text


def with_subprocess(fork, seed, prompts):
    pane = fork("new-window", "-dPF#D", "-t=main:", *AGENT, seed).strip()
    poll(lambda: fork("capture-pane", "-p", "-t", pane), ">")
    for number in range(prompts):
        fork("send-keys", "-l", "-t", pane, f"task {number}")
        time.sleep(BEFORE_ENTER)
        fork("send-keys", "-t", pane, "Enter")
        text = poll(lambda: fork("capture-pane", "-pJ", "-t", pane), f"finished {number}.")
        yield delay_of(text, number, time.monotonic())
    fork("kill-pane", "-t", pane)


def with_libtmux(session, seed, prompts):
    pane = session.new_window(window_shell=shlex.join([*AGENT, seed])).active_pane
    poll(lambda: "\n".join(pane.capture_pane()), ">")
    for number in range(prompts):
        pane.send_keys(f"task {number}", enter=False, literal=True)
        time.sleep(BEFORE_ENTER)
        pane.enter()
        text = poll(lambda: "\n".join(pane.capture_pane()), f"finished {number}.")
        yield delay_of(text, number, time.monotonic())
    pane.kill()


def with_nobody(tmux, seed, prompts):
    """The floor: the agents answer unprompted, and nobody looks."""
    tmux.wait_exit(tmux.spawn([*AGENT, seed, str(prompts)], session="main"))
    return []


def used():
    """The CPU seconds of this process and all below it, living or not; and the machine's forks."""
    seconds = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds, int(re.search(r"processes (\d+)", Path("/proc/stat").read_text())[1])


def measure(job, way, prompts):
    before, start = used(), time.monotonic()
    with ThreadPoolExecutor(AGENTS) as pool:
        each = pool.map(lambda seed: list(job(way, str(seed), prompts)), range(AGENTS))
        delays = [delay for agent in each for delay in agent]
    wall = time.monotonic() - start
    cpu, started = (now - then for then, now in zip(before, used(), strict=True))
    delay = statistics.median(delays) * 1e3 if delays else None
    return {"wall_s": wall, "cpu_s": cpu, "started": started, "delay_ms": delay}


def contest(socket, prompts, *, ssh=None, binary=None):
    def fork(*words):
        command = ["tmux", "-f", os.devnull, "-S", socket, *words]
        return rig.output([*ssh, shlex.join(command)] if ssh else command)

    fork("new-session", "-d", "-s", "main", *SLEEP)
    session = libtmux.Server(socket_path=socket, tmux_bin=binary).sessions[0]
    with pp.Tmux(socket, via=ssh, remote_command=rig.PANEPROOF, timeout=60) as tmux:
        found = {
            "paneproof": measure(with_paneproof, tmux, prompts),
            "subprocess": measure(with_subprocess, fork, prompts),
            "libtmux": measure(with_libtmux, session, prompts),
        }
        return found if ssh else found | {"nobody": measure(with_nobody, tmux, prompts)}


def over_ssh(folder, prompts):
    (private := folder / "far").mkdir()
    with sshd.serving(folder, private) as plain, sshd.shared(plain, folder) as ssh:
        # libtmux cannot reach another host, but it can be given another tmux.
        binary = folder / "tmux"
        binary.write_text(f'#!/bin/bash\nexec {shlex.join(ssh)} tmux -u "${{@@Q}}"\n')
        binary.chmod(0o755)
        return contest(str(private / "socket"), prompts, ssh=ssh, binary=str(binary))


def run(report, is_short):
    prompts, control = 1 if is_short else 10, ctypes.CDLL(None).prctl
    # tmux detaches itself, and would otherwise leave the tree whose CPU is counted.
    control(SET_CHILD_SUBREAPER, 1)
    with rig.Server(start=False) as server:
        here = report.team["here"] = contest(server.socket, prompts)
        if sshd.is_possible():
            report.team["over ssh"] = over_ssh(server.folder, prompts)
    control(SET_CHILD_SUBREAPER, 0)
    ours, theirs, floor = (here[name]["cpu_s"] for name in ("paneproof", "subprocess", "nobody"))
    report.targets.append(Target("CPU of the whole loop against `subprocess`", theirs / ours, 30))
    report.facts["The whole loop's CPU against `subprocess`, if looking were free"] = (
        f"{theirs / floor:.1f} times less"
    )
