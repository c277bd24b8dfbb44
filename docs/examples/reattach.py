"""Shows a status and a name that follow a terminal when its host application restarts.

Run it with no arguments. It uses a private tmux server, and removes it afterwards.
"""

import os
import subprocess
import sys
import tempfile

import paneproof as pp


def agent(directory: str) -> None:
    """Run in the pane, and post each prompt under the key that this process started with."""
    key, follower = os.environ["APP_KEY"], pp.Follower(f"{directory}/follower.db")
    for prompt in sys.stdin:
        name = pp.Names(f"{directory}/names").read(key)
        follower.post(key, {"prompt": prompt.strip(), "from": name})


def host(directory: str, name: str, shown: str, prompt: str) -> None:
    """Start or find the terminal, show it under the key `shown`, and send it a prompt."""
    tmux = pp.Tmux(f"{directory}/socket", config_file=os.devnull)
    follower, names = pp.Follower(f"{directory}/follower.db"), pp.Names(f"{directory}/names")
    argv = [sys.executable, os.path.abspath(__file__), "agent", directory]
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
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        try:
            for arguments in (["builder", "tab-1", "build it"], ["tester", "tab-2", "test it"]):
                subprocess.run(
                    [sys.executable, __file__, "host", directory, *arguments], check=True
                )
        finally:
            subprocess.run(["tmux", "-S", f"{directory}/socket", "kill-server"])


if len(sys.argv) == 1:
    main()
else:
    {"agent": agent, "host": host}[sys.argv[1]](*sys.argv[2:])
