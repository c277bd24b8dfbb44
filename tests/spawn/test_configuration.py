"""A server that `spawn` starts has its user's configuration, with its plugins and its mistakes."""

import concurrent.futures
import shlex

import pytest

import paneproof as pp
import rig
from rig import SLEEP, until

# What tmux-resurrect does when tmux-continuum has it restore a session, soon after the start.
RESTORE = """
until [ -e "$1/go" ]; do sleep 0.01; done
if [ -z "$(tmux show -gqv @resurrect-never-overwrite)" ] && [ $(tmux list-panes -a | wc -l) = 1 ]
then
    pane=$(tmux display -p -t paneproof:0 '#D')
    tmux split-window -t paneproof:0; tmux kill-pane -t "$pane"
fi
touch "$1/restored"
"""


@pytest.fixture
def configured(idle, way, transport):
    """Gives a client whose server will start with these lines."""

    def connect(*lines, timeout=30):
        file = idle.folder / "tmux.conf"
        file.write_text("".join(f"{line}\n" for line in lines))
        link = {"via": [], "remote_command": rig.PANEPROOF} if way == "link" else {}
        options = {"config_file": file, "transport": transport, "timeout": timeout}
        made.append(pp.Tmux(idle.socket, **options, **link))
        return made[-1]

    made = []
    yield connect
    for tmux in made:
        tmux.close()


def blocked_until(file):
    return f'run-shell "touch {file}.waits; until [ -e {file} ]; do sleep 0.01; done"'


@pytest.mark.parametrize(
    "line",
    ["set -g window-size manual", "set -g destroy-unattached on", "set -s exit-unattached on"],
)
def test_a_users_configuration_ends_nothing(idle, configured, caplog, line):
    tmux = configured(line)
    pins = [
        tmux.spawn(SLEEP),
        tmux.spawn(SLEEP),
        tmux.spawn(SLEEP, new_session=True, history_limit=9),
    ]
    assert [tmux.prove(pin).status for pin in pins] == ["live"] * 3
    _, flag, name, value = line.split()
    assert name == "exit-unattached" or idle("show-options", f"{flag}v", name) == value
    assert ("resurrect" in idle("show-options", "-g"), caplog.text) == (False, "")


def test_a_restore_of_saved_sessions_spares_the_first_pane(idle, configured):
    script = idle.folder / "restore.sh"
    script.write_text(RESTORE)
    tmux = configured(
        f"set -g @resurrect-restore-script-path {script}",
        f"run-shell -b {shlex.quote(f'sh {script} {idle.folder}')}",
    )
    pin = tmux.spawn(SLEEP)
    (idle.folder / "go").touch()
    until((idle.folder / "restored").exists)
    assert tmux.prove(pin).status == "live"


@pytest.mark.parametrize(
    ("line", "word"), [("set -g status-utf8 on", "status-utf8"), ("no-such", "no-such")]
)
@pytest.mark.parametrize("options", [{}, {"history_limit": 99}])
def test_a_mistake_in_it_is_logged_and_blocks_no_input(configured, caplog, line, word, options):
    tmux = configured(line)
    pin = tmux.spawn(["sh"], **options)
    assert tmux.run(pin, "echo works").output == "works\n"
    (record,) = caplog.records
    assert (record.levelname, word in record.getMessage()) == ("WARNING", True)


@pytest.mark.one_transport
def test_plugins_may_take_longer_than_the_timeout(configured):
    tmux = configured("run-shell 'sleep 3'", timeout=2.5)
    assert tmux.prove(tmux.spawn(SLEEP)).status == "live"


def test_a_pane_that_is_made_while_plugins_load_takes_input_too(idle, configured):
    loaded = idle.folder / "loaded"
    tmux = configured("set -g status-utf8 on", blocked_until(loaded))
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first = pool.submit(tmux.spawn, ["sh"])
        try:
            until((idle.folder / "loaded.waits").exists)
            second = tmux.spawn(["sh"])
        finally:
            loaded.touch()
    for pin in first.result(), second:
        assert tmux.run(pin, "echo works").output == "works\n"
