"""Compares a proof that a watcher has kept with a query in control mode."""

from control import Connection
from stage import Stage
from timing import Target, race, ratio, timed

GOALS = {10: 25, 100: 50, 1000: 500}
KEPT = "watcher.prove of a kept proof, which does not ask tmux"


def proofs(stage, rounds):
    pin = stage.tmux.pin("%5")
    asked = f"list-panes -t {pin.pane_id} -F '#{{pane_id}} #{{pane_pid}} #{{pane_dead}}'\n".encode()
    with (
        Connection(stage.socket, "-f", "no-output,ignore-size") as control,
        stage.tmux.watch() as watcher,
    ):
        watcher.sync()
        contenders = {
            KEPT: timed(lambda: watcher.prove(pin).pane.pid, pin.pid, calls=100),
            "control mode": timed(
                lambda: control.send(asked) or control.reply(), f"{pin.pane_id} {pin.pid} 0\n"
            ),
        }
        return race(contenders, rounds)


def run(report, is_short):
    for panes, goal in list(GOALS.items())[: 2 if is_short else 3]:
        size = f"{panes:,} panes"
        with Stage(panes) as stage:
            found = proofs(stage, 2 if is_short else 20)
        report.calls.setdefault(size, {})[KEPT] = found[KEPT]
        name = f"A kept proof against a question in control mode, {size}"
        report.targets.append(Target(name, ratio(found, "control mode", KEPT), goal))
