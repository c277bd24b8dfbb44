"""Shows a shutdown that survives the orchestrator's crash, in a session that a person also uses.

Run it with no arguments. It uses a private tmux server, and removes it afterwards.
"""

import os
import signal
import subprocess
import sys
import tempfile

import paneproof as pp

SLEEP = ["sleep", "600"]


def orchestrate(tmux: pp.Tmux, ledger: pp.Ledger) -> None:
    """Start a team beside the user's pane, and crash half way through shutting it down."""
    leader = tmux.spawn(SLEEP, split="%0", direction="right", owner="team:a")
    status = tmux.spawn(SLEEP, split=leader, length=3, owner="team:a", ledger=ledger)
    workers = [
        tmux.spawn(SLEEP, split=leader, length=3, owner="team:a", ledger=ledger) for _ in range(3)
    ]
    print(f"orchestrator: leader {leader.pane_id}, status {status.pane_id}, workers", end=" ")
    print(*(worker.pane_id for worker in workers))

    # Somebody else takes over the second worker's pane.
    stranger = ["respawn-pane", "-k", "-t", workers[1].pane_id, *SLEEP]
    subprocess.run(["tmux", "-S", tmux.socket_path, *stranger], check=True)

    for outcome in tmux.teardown([status, workers[0]], ledger=ledger, witnesses=[leader]):
        print(f"orchestrator: {outcome.pin.pane_id} {outcome.status}", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def recover(tmux: pp.Tmux, ledger: pp.Ledger) -> None:
    """Kill the panes that the orchestrator left in its ledger, and list what remains."""
    for outcome in ledger.replay():
        print(f"replay: {outcome.pin.pane_id} {outcome.status}")
    for debt in ledger:
        print(f"replay: the debt for {debt.pin.pane_id} stays: {debt.reason}")
    print("left:", *(f"{pane.id} ({pane.owner or 'no owner'})" for pane in tmux.snapshot()))


def main() -> None:
    """Start the person's pane, and then run the orchestrator and the recovery as two processes."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        pp.Tmux(f"{directory}/socket", config_file=os.devnull).spawn(SLEEP, session="shared")
        try:
            subprocess.run([sys.executable, __file__, "orchestrate", directory])
            subprocess.run([sys.executable, __file__, "recover", directory], check=True)
        finally:
            subprocess.run(["tmux", "-S", f"{directory}/socket", "kill-server"])


if len(sys.argv) == 1:
    main()
else:
    role, directory = {"orchestrate": orchestrate, "recover": recover}[sys.argv[1]], sys.argv[2]
    role(pp.Tmux(f"{directory}/socket"), pp.Ledger(f"{directory}/ledger.db"))
