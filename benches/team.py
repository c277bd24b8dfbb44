"""Measures an orchestrator's whole job: it starts 20 agents, prompts them and ends them."""

import contextlib
import ctypes
import functools
import json
import os
import random
import re
import shlex
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import libtmux
import psutil

import paneproof as pp
import rig
import sshd
from control import ControlMode
from paneproof import dropin
from paneproof.testing import stand_in
from stage import SLEEP
from timing import Target, check

AGENTS = 20
POLL, BEFORE_ENTER = 0.1, 0.2
STARTING = 120
SET_CHILD_SUBREAPER = 36


class Work:
    """One stand-in agent's tasks. Each is a spinner for a second or two, and then ten lines."""

    def __init__(self, seed, has_started, prompts, is_far=False):
        dice, self.has_started, self.is_far = random.Random(seed), has_started, is_far
        self.stalls = [dice.randint(10, 20) / 10 + dice.random() / 10 for _ in range(prompts)]
        self.tasks = [f"task {number}." for number in range(prompts)]
        plans = {
            task: f"stall {stall}\nanswer " + f"a line about {task}\n" * 9 + f"finished {task}"
            for task, stall in zip(self.tasks, self.stalls, strict=True)
        }
        self.argv, self.noticed = stand_in(plans), []

    def notice(self, task, text):
        self.noticed.append(time.time())
        check(text.count(f"a line about {task}") == 9, f"an answer was not read whole: {text}")

    def delays(self, pid):
        """Return the delay until each answer was noticed. Call this while the agent is running."""
        if self.is_far:
            return []
        path = rig.transcript_of_stand_in(int(pid))
        # The agent draws an answer just before it writes that answer to its transcript.
        rig.until(lambda: path.read_text().count('"Stopped"') == len(self.noticed))
        entries = map(json.loads, path.read_text().splitlines())
        ends = [entry["at"] for entry in entries if entry["type"] == "Stopped"]
        return [noticed - end for noticed, end in zip(self.noticed, ends, strict=True)]


def with_paneproof(tmux, work, direct=True):
    agent = pp.Agent.start(tmux, work.argv, direct=direct, session="main")
    work.has_started()
    for task in work.tasks:
        work.notice(task, agent.ask(task).answer)
    yield from work.delays(agent.pin.pid)
    check(tmux.kill(agent.pin).ok, "an agent was left")


def poll(capture, wanted):
    while wanted not in (text := capture()):
        time.sleep(POLL)
    return text


def with_commands(tmux, work, wait=poll):
    """Drive one agent with plain tmux commands. `tmux` is a function that runs one command."""
    pane, pid = tmux("new-window", "-dPF#D #{pane_pid}", "-t=main:", *work.argv).split()
    capture = functools.partial(tmux, "capture-pane", "-pJ", "-t", pane)
    poll(capture, "❯")
    work.has_started()
    for task in work.tasks:
        tmux("send-keys", "-l", "-t", pane, task)
        time.sleep(BEFORE_ENTER)
        tmux("send-keys", "-t", pane, "Enter")
        work.notice(task, wait(capture, f"finished {task}"))
    yield from work.delays(pid)
    tmux("kill-pane", "-t", pane)


def with_control_mode(control, work):
    def wait(capture, wanted):
        control.wait_for_output(capture.args[-1], wanted)
        return poll(capture, wanted)

    return with_commands(control, work, wait)


def with_libtmux(session, work):
    pane = session.new_window(window_shell=shlex.join(work.argv)).active_pane
    poll(lambda: "\n".join(pane.capture_pane()), "❯")
    work.has_started()
    for task in work.tasks:
        pane.send_keys(task, enter=False, literal=True)
        time.sleep(BEFORE_ENTER)
        pane.enter()
        work.notice(task, poll(lambda: "\n".join(pane.capture_pane()), f"finished {task}"))
    yield from work.delays(pane.pane_pid)
    pane.kill()


def with_nobody(tmux, work):
    """Measure the agents' own cost: each works just as long on one prompt, and is not watched."""
    agent = pp.Agent.start(tmux, work.argv, direct=False, session="main")
    work.has_started()
    tmux.send(agent.pin, f"stall {sum(work.stalls):.2f}\ncrash", enter=True)
    tmux.wait_exit(agent.pin)
    return []


def used():
    """Return the CPU seconds of this process and its descendants, and the machine's fork count."""
    seconds = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds, int(re.search(r"processes (\d+)", Path("/proc/stat").read_text())[1])


def measure(job, way, prompts):
    """Run `job` for all the agents. Starts are counted separately, so prompts wait for them all."""
    marks = []

    def mark():
        marks.append((time.monotonic(), *used()))

    def run(seed):
        return list(job(way, Work(seed, lambda: all_started.wait(STARTING), *prompts)))

    all_started = threading.Barrier(AGENTS, mark)
    mark()
    with ThreadPoolExecutor(AGENTS) as pool:
        delays = [delay for each in pool.map(run, range(AGENTS)) for delay in each]
    mark()
    before, started, ended = marks
    wall, cpu, tasks = (now - then for then, now in zip(started, ended, strict=True))
    return {
        "start_cpu_s": started[1] - before[1],
        "wall_s": wall,
        "cpu_s": cpu,
        "started": tasks,
        "delay_ms": statistics.median(delays) * 1e3 if delays else None,
    }


def contest(socket, prompts, *, ssh=None, binary=None):
    def fork(*words):
        command = ["tmux", "-u", "-f", os.devnull, "-S", socket, *words]
        return rig.output([*ssh, shlex.join(command)] if ssh else command)

    def forkless(*words):
        return dropin.check_output(["tmux", "-u", "-S", socket, *words], encoding="utf-8")

    fork("new-session", "-d", "-s", "main", *SLEEP)
    session = libtmux.Server(socket_path=socket, tmux_bin=binary).sessions[0]
    prompts = prompts, bool(ssh)
    with pp.Tmux(socket, via=ssh, remote_command=rig.PANEPROOF, timeout=60) as tmux:
        found = {
            "paneproof": measure(with_paneproof, tmux, prompts),
            "subprocess": measure(with_commands, fork, prompts),
            "libtmux": measure(with_libtmux, session, prompts),
        }
        if not ssh:
            by_screen = functools.partial(with_paneproof, direct=False)
            found["paneproof, no channel"] = measure(by_screen, tmux, prompts)
            found["dropin"] = measure(with_commands, forkless, prompts)
            with ControlMode(socket) as control:
                found["control mode"] = measure(with_control_mode, control, prompts)
            found["nobody"] = measure(with_nobody, tmux, prompts)
    return found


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
    for way in "paneproof", "paneproof, no channel":
        for what, key in ("CPU", "cpu_s"), ("delay", "delay_ms"):
            name = f"The whole loop's {what} over control mode's: {way}"
            report.targets.append(Target(name, here[way][key] / here["control mode"][key], 1, True))
