"""Proofs and the drop-in, beside the fork, libtmux and control mode."""

import asyncio
import subprocess
import sys

import libtmux

import rig
from control import Connection
from paneproof import dropin
from stage import Stage
from timing import Target, race, ratio, timed

GOALS = {10: 10, 100: 6, 1000: 2}


def contest(stage, rounds):
    pids, tmux = stage.panes(), stage.tmux
    pane = list(pids)[len(pids) // 2]
    pin, server = tmux.pin(pane), libtmux.Server(socket_path=stage.socket)
    capture = ["tmux", "-S", stage.socket, "capture-pane", "-p", "-t", pane]
    question = f"list-panes -t {pane} -F '#{{pane_id}} #{{pane_pid}} #{{pane_dead}}'\n".encode()
    with Connection(stage.socket, "-f", "no-output,ignore-size") as control:
        contenders = {
            "prove": timed(lambda: tmux.prove(pin).pane.pid, pin.pid),
            "control mode": timed(
                lambda: control.send(question) or control.reply(), f"{pane} {pin.pid} 0\n"
            ),
            "fork": timed(stage.forked_pids, pids),
            "snapshot": timed(lambda: {it.id: it.pid for it in tmux.snapshot()}, pids),
            "libtmux": timed(lambda: {p.pane_id: int(p.pane_pid) for p in server.panes}, pids),
        }
        for module in dropin, subprocess:
            contenders[f"{module.__name__.split('.')[-1]}.run"] = timed(
                lambda run=module.run: run(capture, capture_output=True).stdout, b"\n" * 24
            )
        return race(contenders, rounds)


def installed(stage, rounds):
    """Calls that a program makes as it always did, before and after `install`."""
    pane = libtmux.Server(socket_path=stage.socket).panes[0]

    async def on_a_loop():
        words = "tmux", "-S", stage.socket, "capture-pane", "-p", "-t", pane.pane_id
        child = await asyncio.create_subprocess_exec(*words, stdout=subprocess.PIPE)
        return (await child.communicate())[0]

    with asyncio.Runner() as runner:
        calls = {
            "libtmux's `capture_pane`": (pane.capture_pane, []),
            "asyncio": (lambda: runner.run(on_a_loop()), b"\n" * 24),
            "another program": (lambda: subprocess.run(["true"]).returncode, 0),
        }
        contenders = {
            (name, state): timed(lambda _, call=call: call(), answer, before=state)
            for name, (call, answer) in calls.items()
            for state in (dropin.install, dropin.uninstall)
        }
        found = race(contenders, rounds)
    dropin.uninstall()
    return {it: ratio(found, (it, dropin.uninstall), (it, dropin.install)) for it in calls}


def importing(rounds):
    """The milliseconds that the drop-in adds to `import subprocess`."""
    code = "import subprocess, time; t = time.perf_counter(); from paneproof import dropin; "
    code += "dropin.install(); print(time.perf_counter() - t)"
    found = race({"": lambda: float(rig.output([sys.executable, "-E", "-c", code]))}, rounds)
    return found[""]["median_us"] / 1e3


def run(report, is_short):
    for panes, of_dropin in GOALS.items():
        if is_short and panes == 1000:
            break
        size = f"{panes:,} panes"
        with Stage(panes) as stage:
            found = contest(stage, 2 if is_short else {10: 60, 100: 30, 1000: 8}[panes])
            called = installed(stage, 2 if is_short else 100) if panes == 10 else None
        report.calls.setdefault(size, {}).update(found)
        for slow, fast, goal in (
            ("control mode", "prove", 0.5),
            ("subprocess.run", "dropin.run", of_dropin),
        ):
            name = f"{fast} against {slow}, {size}"
            report.targets.append(Target(name, ratio(found, slow, fast), goal))
        if called:
            slowing = (1 / called.pop("another program") - 1) * 100
            report.targets += [
                Target(f"The drop-in for {it}", speed, 5) for it, speed in called.items()
            ]
            report.lesser_targets.append(
                Target("% that it slows another program", slowing, 2, True)
            )
    report.targets.append(
        Target("ms to import the drop-in", importing(1 if is_short else 6), 10, True)
    )
