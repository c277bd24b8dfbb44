"""A shared-session shutdown that survives the orchestrator's crash.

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
    """Finish the job. The debts fell due when the orchestrator ended."""
    for outcome in ledger.replay():
        print(f"replay: {outcome.pin.pane_id} {outcome.status}")
    for debt in ledger:
        print(f"replay: the debt for {debt.pin.pane_id} stays: {debt.reason}")
    print("left:", *(f"{pane.id} ({pane.owner or 'no owner'})" for pane in tmux.snapshot()))


def main() -> None:
    """Play the user, and run each of the two roles in a process of its own."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        pp.Tmux(f"{folder}/socket", config_file=os.devnull).spawn(SLEEP, session="shared")
        try:
            subprocess.run([sys.executable, __file__, "orchestrate", folder])
            subprocess.run([sys.executable, __file__, "recover", folder], check=True)
        finally:
            subprocess.run(["tmux", "-S", f"{folder}/socket", "kill-server"])


if len(sys.argv) == 1:
    main()
else:
    role, folder = {"orchestrate": orchestrate, "recover": recover}[sys.argv[1]], sys.argv[2]
    role(pp.Tmux(f"{folder}/socket"), pp.Ledger(f"{folder}/ledger.db"))
