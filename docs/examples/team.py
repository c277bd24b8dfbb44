"""Gives tasks to a team of agents, shows what each is doing, and leaves nothing behind.

    paneproof hooks install codex --follower follower.db    # Once; then let Codex trust the hooks.
    python team.py --follower follower.db "fix the tests" "update the README" "tidy the imports"

If it is killed, run the same command again. It finds its agents, and gives no task twice.
"""

import argparse
import json
import shlex
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paneproof as pp


class Team:
    """All that must outlive a crash is in tmux, or in one folder."""

    def __init__(self, folder: Path, follower: pp.Follower, argv: list[str]) -> None:
        self.folder, self.follower, self.argv = folder, follower, argv
        self.name = folder.name
        self.tmux = pp.Tmux(socket_name=self.name)
        self.ledger, self.names = pp.Ledger(folder / "ledger.db"), pp.Names(folder / "names")

    def agent(self, key: str) -> pp.Pin:
        """The pane with this key, from an earlier run or new. Its debt is this process's now."""
        options = {"owner": self.name, "ledger": self.ledger, "size": (120, 40)}
        return self.tmux.ensure(key, self.argv, name=key, names=self.names, **options)

    def work(self, key: str, pin: pp.Pin, tasks: list[tuple[int, str]]) -> None:
        """Have one agent do its tasks, one after another."""
        for number, task in tasks:
            file = self.folder / f"task-{number}.json"
            record = json.loads(file.read_text()) if file.exists() else {}
            if "screen" in record:
                continue
            if not (record and self.has_begun(key, record["given_at"])):
                if record:
                    # The crash may have left the text in the input.
                    self.tmux.press(pin, "C-e", "C-u")
                save(file, record := {"given_at": time.time()})
                # The number tells two agents' first prompts apart, and so their sessions.
                self.tmux.submit(pin, f"Task {number}: {task}", follower=self.follower, timeout=120)
            self.follow(key, number, record["given_at"])
            save(file, record | {"screen": self.tmux.wait_idle(pin)})

    def has_begun(self, key: str, given_at: float) -> bool:
        """Whether a prompt that an earlier run was giving has reached the agent."""
        try:
            return bool(self.follower.wait(key, lambda it: is_news(it, given_at), timeout=10))
        except pp.WaitTimeout:
            return False

    def follow(self, key: str, number: int, after: float) -> None:
        """Print each of an agent's states, until it has finished."""
        state = None
        while state not in ("idle", "ended"):
            status = self.follower.wait(key, lambda it, t=after: is_news(it, t), timeout=None)
            if status.data["state"] != state:
                print(f"{key}: task {number}: {status.data['state']}\n", end="", flush=True)
            state, after = status.data["state"], status.posted_at

    def run(self, size: int, tasks: list[str]) -> None:
        """Do the tasks, print the agents' answers, and clean up."""
        keys, numbered = [f"{self.name}-{n}" for n in range(size)], list(enumerate(tasks, 1))
        pins = [self.agent(key) for key in keys]
        self.ledger.replay()  # This ends what an earlier run left and this one has not taken on.
        with ThreadPoolExecutor(size) as pool:
            list(pool.map(self.work, keys, pins, [numbered[n::size] for n in range(size)]))
        for number, _ in numbered:
            screen = json.loads((self.folder / f"task-{number}.json").read_text())["screen"]
            print(f"\n== After task {number}\n{screen.strip()}")

        report = self.tmux.teardown(pins, ledger=self.ledger, daemons=True)
        if not report.ok:
            raise SystemExit(f"some processes are left, so run this again: {report}")
        for key in keys:
            self.follower.clear(key)
        shutil.rmtree(self.folder)


def is_news(status: pp.Status, after: float) -> bool:
    """An agent that starts a session is idle too, and has not done a task."""
    return status.posted_at > after and status.data["event"] != "SessionStart"


def save(file: Path, record: dict) -> None:
    """Replace a file in one step."""
    (draft := file.with_suffix(".new")).write_text(json.dumps(record))
    draft.replace(file)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="+")
    parser.add_argument("--follower", required=True, help="the store that the hooks post to")
    parser.add_argument("--agent", default="codex", help="the command that starts an agent")
    parser.add_argument("--size", type=int, default=3, help="the number of agents")
    parser.add_argument("--name", default="a", help="tells this team from others")
    given = parser.parse_args()
    state = Path(f"team-{given.name}").absolute()
    team = Team(state, pp.Follower(given.follower), shlex.split(given.agent))
    team.run(given.size, given.tasks)
