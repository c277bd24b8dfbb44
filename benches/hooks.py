"""What a hook and a command cost, and what many hooks cost a sync."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import paneproof as pp
import rig
from stage import Stage
from timing import Target, check, race, ratio, timed

BIN = Path(sys.executable).parent
# A hook finds its pane by its ancestry, so this part runs in one.
IN_PANE = """
    import json, pathlib
    sys.path.insert(0, sys.argv[1])
    import hooks
    pathlib.Path(sys.argv[2]).write_text(json.dumps(hooks.starts(*sys.argv[3:])))
"""


def starts(follower, pin, rounds):
    # An installed package has its bytecode cached, whatever this environment says.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    def start(*command):
        event = b'{"hook_event_name": "PreToolUse", "session_id": "s"}'
        return timed(
            lambda: subprocess.run(command, input=event, capture_output=True).returncode, 0
        )

    contenders = {
        "paneproof-hook": start(BIN / "paneproof-hook", "--follower", follower),
        "import json, sqlite3": start(sys.executable, "-c", "import json, sqlite3"),
        "paneproof prove": start(BIN / "paneproof", "prove", pin),
    }
    return race(contenders, int(rounds))


def crowd(follower, rounds):
    """An unchanged sync while twenty processes post 25 times a second, and while none does."""
    code = """
        import time
        follower = pp.Follower(sys.argv[1])
        print(flush=True)
        for number in range(int(sys.argv[3])):
            follower.post(sys.argv[2], number)
            time.sleep(0.04)
    """
    inventory = tuple(pp.Terminal(f"t{n}", f"a{n}", f"b{n}") for n in range(100))
    follower.sync(inventory)
    sync = {"sync": timed(lambda: follower.sync(inventory), ())}
    quiet = race(sync, 50, lambda: time.sleep(0.002))["sync"]
    posters = [
        subprocess.Popen(rig.script(code, follower.path, n, rounds), stdout=-1) for n in range(20)
    ]
    for poster in posters:
        poster.stdout.readline()
    busy = race(sync, 50, lambda: time.sleep(0.002))["sync"]
    for poster in posters:
        poster.communicate()
    check(all(follower.status(str(n)).data == rounds - 1 for n in range(20)), "a post was lost")
    return {"no poster": quiet, "twenty posters": busy}


def run(report, is_short):
    with Stage(1) as stage:
        follower, file = pp.Follower(stage.folder / "follower"), stage.folder / "result"
        words = (
            Path(__file__).parent,
            file,
            follower.path,
            stage.tmux.pin("%0"),
            1 if is_short else 10,
        )
        pin = stage.tmux.spawn(rig.script(IN_PANE, *words))
        stage.tmux.wait_exit(pin)
        check(follower.status(str(pin)), "the hook did not post under its pane")
        found = report.timings["a whole process"] = json.loads(file.read_text())
        report.timings["unchanged sync of 100"] = crowd(follower, 60)
    report.targets.append(
        Target(
            "A hook over importing json and sqlite3",
            ratio(found, "paneproof-hook", "import json, sqlite3"),
            1.3,
            True,
        )
    )
