"""Saves a picture of a real terminal as an SVG file, whose path is the only argument.

Three stand-in agents and a shell run in a private tmux server. A client attaches to that server
from a pane of a second one, and the picture is a capture of that pane, borders and all.
"""

import io
import os
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

import paneproof as pp
from paneproof.testing import stand_in

COLUMNS, ROWS = 100, 28
# tmux's defaults would show the host's name and the time.
CONFIGURATION = """
set -g status off
set -g pane-border-status top
set -g pane-border-format " #{@title} "
"""
PROJECT = "/srv/shop"
SCRIPTS = {
    "Review": "answer It looks good.",
    "Fix": f"cd {PROJECT}\nask make test\nanswer All 42 tests pass.",
    "Document": "stall",
}
# Rich's own template loads a font from the network.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" width="860" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{
  font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace; font-size: {char_height}px;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def capture(team: pp.Tmux, viewer: pp.Tmux) -> str:
    """Set the scene on the server `team`, and return the screen that a client of it shows."""
    env = {"PS1": "$ ", "HISTFILE": os.devnull, "LC_ALL": "C.UTF-8"}
    env["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    shell = team.spawn(["bash", "--norc"], env=env, session="work", window_name="team")
    team.command(shell, "set-option", "-p", "@title", "shell")
    client = viewer.spawn(team.attach_argv(shell), size=(COLUMNS, ROWS), env=env | {"TMUX": None})
    viewer.wait_for(client, " shell ")

    agents, place = {}, {"split": shell, "direction": "above", "length": 12}
    for key, share in ("reviewer", "66%"), ("fixer", "50%"), ("writer", None):
        agents[key] = pp.Agent.ensure(team, key, stand_in(SCRIPTS), **place)
        team.command(agents[key], "set-option", "-p", "@title", key)
        place = {"split": agents[key], "direction": "right", "length": share}
    agents["fixer"].ask("Fix the tests.")
    agents["writer"].begin("Document the change.")

    prompt = re.compile(r"\n\$\s*\Z")
    for command in "paneproof ask reviewer 'Review my change.'", "paneproof ls":
        team.wait_for(shell, prompt, since=team.submit(shell, command).mark)
    viewer.wait_for(client, "needs input")
    viewer.wait_for(client, prompt)
    return viewer.capture(client, escapes=True)


def main() -> None:
    """Capture the screen, and save it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        os.environ["XDG_STATE_HOME"] = directory
        Path(directory, "tmux.conf").write_text(CONFIGURATION)
        team, viewer = (
            pp.Tmux(f"{directory}/{name}", config_file=f"{directory}/tmux.conf")
            for name in ("team", "viewer")
        )
        try:
            screen = capture(team, viewer)
        finally:
            for tmux in viewer, team:
                tmux.teardown(tmux.find(no_server_ok=True))
    if paths := set(re.findall(r"(?:/[\w.-]+){2,}", screen)) - {PROJECT}:
        sys.exit(f"The screen shows paths of this machine, so it was not saved: {paths}")
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip("\n")), soft_wrap=True)
    console.save_svg(sys.argv[1], title="", theme=MONOKAI, code_format=TEMPLATE, unique_id="tmux")


main()
