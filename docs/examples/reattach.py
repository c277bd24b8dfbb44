"""A status and a name that follow a terminal through its host's restart.

Run it with no arguments. It uses a private tmux server, and removes it afterwards.
"""

import os
import subprocess
import sys
import tempfile

import paneproof as pp


def agent(folder: str) -> None:
    """Inside the pane: post each prompt under the only key that this process will ever know."""
    key, follower = os.environ["APP_KEY"], pp.Follower(f"{folder}/follower.db")
    for prompt in sys.stdin:
        name = pp.Names(f"{folder}/names").read(key)
        follower.post(key, {"prompt": prompt.strip(), "from": name})


def host(folder: str, name: str, shown: str, prompt: str) -> None:
    """One life of the host: reattach, show the terminal under `shown`, and send it a prompt."""
    tmux = pp.Tmux(f"{folder}/socket", config_file=os.devnull)
    follower, names = pp.Follower(f"{folder}/follower.db"), pp.Names(f"{folder}/names")
    argv = [sys.executable, os.path.abspath(__file__), "agent", folder]
    pin = tmux.ensure("tab-1", argv, name=name, names=names, key_env="APP_KEY")
    tmux.command(pin, "set-option", "-p", "@shown", shown)
    print(f"host: {pin.pane_id} is shown as {shown}")

    with tmux.watch(fields={"key": "#{@shown}"}) as watcher:

        def tick() -> pp.Status | None:
            watcher.sync()
            for move in follower.sync(watcher.snapshot.terminals(exported="APP_KEY", shown="key")):
                print(f"  {move.kind} from {move.source} to {move.target}")
            return follower.status(shown)

        before = tick()
        print(f"  {shown} shows {before and before.data}")
        tmux.send(pin, prompt, enter=True, enter_delay=0)
        while (status := tick()) == before:
            watcher.wait(0.01)
        print(f"  {shown} shows {status.data}")


def main() -> None:
    """Run the host twice, each time as a new process."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        try:
            for life in (["builder", "tab-1", "build it"], ["tester", "tab-2", "test it"]):
                subprocess.run([sys.executable, __file__, "host", folder, *life], check=True)
        finally:
            subprocess.run(["tmux", "-S", f"{folder}/socket", "kill-server"])


if len(sys.argv) == 1:
    main()
else:
    {"agent": agent, "host": host}[sys.argv[1]](*sys.argv[2:])
