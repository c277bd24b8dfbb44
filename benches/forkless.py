"""Proofs and the drop-in, beside the fork, libtmux and control mode."""

import subprocess

import libtmux

from control import Connection
from paneproof import dropin
from stage import Stage
from timing import Target, race, ratio, timed

GOALS = {10: 10, 100: 4, 1000: 1.3}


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


def methods(stage, rounds):
    contenders = {}
    for name, kind in ("libtmux", libtmux.Server), ("dropin", dropin.Server):
        pane = kind(socket_path=stage.socket).panes[0]
        contenders[f"{name} capture_pane"] = timed(pane.capture_pane, [])
        contenders[f"{name} send_keys"] = timed(lambda p=pane: p.send_keys("", enter=False), None)
    return race(contenders, rounds)


def run(report, is_short):
    for panes, of_dropin in GOALS.items():
        if is_short and panes == 1000:
            break
        size = f"{panes:,} panes"
        with Stage(panes) as stage:
            found = contest(stage, 2 if is_short else {10: 60, 100: 30, 1000: 8}[panes])
            called = methods(stage, 2 if is_short else 30) if panes == 10 else None
        report.calls[size] = found
        for slow, fast, goal in (
            ("control mode", "prove", 0.5),
            ("subprocess.run", "dropin.run", of_dropin),
        ):
            name = f"{fast} against {slow}, {size}"
            report.targets.append(Target(name, ratio(found, slow, fast), goal))
        for method in ("capture_pane", "send_keys") if called else ():
            speed = ratio(called, f"libtmux {method}", f"dropin {method}")
            report.targets.append(Target(f"libtmux's `{method}` on `dropin.Server`", speed, 8))
