"""send, press, capture and command."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import paneproof as pp
import rig
from rig import until

BRACKETS = r"\033[?2004h"


def arrives(typed, expected):
    until(lambda: len(typed()) >= len(expected))
    assert typed() == expected


def test_text_arrives_as_given_and_buffers_stay_as_they_were(server, tmux):
    server("set-option", "-g", "buffer-limit", "1")
    server("set-buffer", "the user's")
    buffers = server("list-buffers")
    pane, typed = server.recorder()
    texts = ["--x", "go;", "Space", "#{pid}", "안녕하세요", "a\tb\r\nc\n", "", "한x" * 300_000]
    for text in texts:
        tmux.send(pane, text)
    arrives(typed, "".join(texts).encode())
    with pytest.raises(pp.Refused):
        tmux.send(pane, "no", expect_command="agent")
    assert server("list-buffers") == buffers


def test_a_paste_is_bracketed_if_the_program_asked_even_in_copy_mode(server, tmux):
    pane, typed = server.recorder(modes=BRACKETS)
    server("copy-mode", "-t", pane)
    tmux.press(pane, "x")
    tmux.send(pane, "a\nb", enter=True, enter_delay=0, expect_command="cat")
    tmux.send(pane, "c", bracketed=False)
    tmux.send(pane, "", enter=True)
    arrives(typed, b"x\x1b[200~a\nb\x1b[201~\rc\r")


def test_synchronized_panes_get_nothing(server, tmux):
    pane, typed = server.recorder()
    sibling, overheard = server.recorder(split=pane)
    server("set-option", "-w", "-t", pane, "synchronize-panes", "on")
    tmux.send(pane, "text", enter=True, enter_delay=0)
    tmux.press(pane, "C-c")
    tmux.send(sibling, "end")
    arrives(typed, b"text\r\x03")
    arrives(overheard, b"end")


@pytest.mark.parametrize("modes", ["", r"\033[?1h"])
def test_keys_are_what_tmux_itself_would_send(server, tmux, modes):
    keys = "Enter Tab BTab Escape Space BSpace Up Down Left Right Home End PPage NPage IC DC F1 F4"
    keys = f"{keys} F5 F12 C-c C-Space C-] ^d M-x M-C-a M-Enter C-Up S-Left C-DC M-F2 C-Home é ~"
    (ours, typed), (theirs, expected) = server.recorder(modes=modes), server.recorder(modes=modes)
    tmux.press(ours, *keys.split())
    server("send-keys", "-t", theirs, *keys.split(), "@")
    until(lambda: expected().endswith(b"@"))
    arrives(typed, expected()[:-1])


def test_control_characters_and_unknown_keys_type_nothing(server, tmux):
    pane, typed = server.recorder()
    for text in ("a\x1b[201~", "\x03", "\0", "\x7f", "\x9b"):
        with pytest.raises(pp.InvalidInput, match="control character"):
            tmux.send(pane, text)
    for key in ("Entr", "-l", "", "C-", "S-Enter"):
        with pytest.raises(pp.InvalidInput, match="not a key"):
            tmux.press(pane, "a", key)
    tmux.send(pane, "end")
    arrives(typed, b"end")


def test_a_pane_that_cannot_take_input_is_an_error(server, tmux):
    dead, finish = server.dead()
    pin = tmux.pin(dead)
    finish()
    pane, typed = server.recorder()
    for type_in in (tmux.send, tmux.press):
        with pytest.raises(pp.NotLive):
            type_in(pin, "x")
        with pytest.raises(pp.Refused, match='found "cat"') as raised:
            type_in(pane, "x", expect_command="agent")
        assert raised.value.code == "not_ready"
        server("select-pane", "-d", "-t", pane)
        with pytest.raises(pp.Refused, match="input is off"):
            type_in(pane, "x")
        server("select-pane", "-e", "-t", pane)
    tmux.send(pane, "end")
    arrives(typed, b"end")


def test_the_enter_is_guarded_again(server, tmux):
    pane, typed = server.recorder()
    server("set-hook", "-g", "after-paste-buffer", f"select-pane -d -t {pane}")
    with pytest.raises(pp.OutcomeUnknown, match="Enter"):
        tmux.send(pane, "text", enter=True, enter_delay=0)
    arrives(typed, b"text")


@pytest.mark.parametrize(("hook", "lines"), [("after-set-buffer", 1), ("after-load-buffer", 9000)])
def test_a_respawn_while_the_text_is_loading_gets_none_of_it(server, tmux, hook, lines):
    pin = tmux.pin(server.recorder()[0])
    server("set-hook", "-g", hook, f"respawn-pane -k -t {pin.pane_id} cat")
    with pytest.raises(pp.IdentityChanged):
        tmux.send(pin, "text\n" * lines)
    assert (server("capture-pane", "-p", "-t", pin.pane_id).strip(), server("list-buffers")) == (
        "",
        "",
    )


@pytest.mark.parametrize("attached", [False, True])
def test_a_witness_closed_in_the_same_turn_of_the_server_has_failed(server, tmux, attached):
    (pane, typed), witness = server.recorder(), tmux.pin(server.window())
    if attached:
        server.window("env", "-u", "TMUX", "TERM=xterm", "tmux", "-S", server.socket, "attach")
        until(lambda: server("list-clients"))
    tmux.send(pane, "yes", witnesses=[witness])
    server("set-hook", "-g", "after-set-buffer", f"kill-pane -t {witness.pane_id}")
    with pytest.raises(pp.Refused, match="witness"):
        tmux.send(pane, "no", witnesses=[witness])
    arrives(typed, b"yes")


def test_concurrent_sends_do_not_mix(server, tmux):
    pane, typed = server.recorder()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda letter: tmux.send(pane, letter * 50_000 + "\n"), "abcd"))
    until(lambda: len(typed()) == 200_004)
    assert sorted(typed().split()) == [bytes([letter]) * 50_000 for letter in b"abcd"]


def test_capture_reads_history_wraps_and_colours(server, tmux):
    show = r"seq 100; printf '%0200d\n\033[31m$x\\ 한\033[0m\n' 0; exec sleep 600"
    pane = server.started("sh", "-c", show)
    screen = until(lambda: "한" in (text := tmux.capture(pane)) and text)
    assert screen == server("capture-pane", "-p", "-t", pane) + "\n"
    assert "$x\\ 한\n" in screen
    assert tmux.capture(pane, history=2).count("\n") == screen.count("\n") + 2
    assert tmux.capture(pane, history=None).startswith("1\n2\n")
    assert "0" * 200 in tmux.capture(pane, join=True)
    assert "\x1b[31m" in tmux.capture(pane, escapes=True)


def test_command_acts_on_the_pinned_pane(server, tmux):
    pin = tmux.pin(server.split("%0"))
    assert tmux.command(pin, "resize-pane", "-y", "3") == ""
    assert tmux.command(pin, "display", "-p", "#D #{pane_height}") == "%1 3\n"
    tmux.command(pin, "break-pane", "-d")
    assert tmux.require_live(pin).window_id == "@1"
    for words in (["resize-pane", "-y", "x"], ["resize-pane", "-9"]):
        with pytest.raises(pp.CommandFailed):
            tmux.command(pin, *words)


@pytest.mark.parametrize(
    "line",
    ["kill-pane", "killw", "respawn-pane -k", "send x", "if true kill-server", "resize-pane -t %0"],
)
def test_command_refuses_what_kills_types_or_aims_elsewhere(tmux, line):
    with pytest.raises(pp.Refused):
        tmux.command("%0", *line.split())


def test_every_action_refuses_a_changed_pin_and_a_failed_witness(server, tmux):
    stale = tmux.pin(server.started(*rig.IGNORES_HUP))
    newcomer = server.respawn(stale.pane_id)
    for action in (
        lambda pin, **rest: tmux.send(pin, "x", **rest),
        lambda pin, **rest: tmux.press(pin, "C-c", **rest),
        lambda pin, **rest: tmux.claim(pin, "team", **rest),
        lambda pin, **rest: tmux.respawn(pin, rig.SLEEP, **rest),
        lambda pin, **rest: tmux.spawn(rig.SLEEP, split=pin, **rest),
        lambda pin, **rest: tmux.command(pin, "resize-pane", "-Z", **rest),
        tmux.capture,
    ):
        with pytest.raises(pp.IdentityChanged):
            action(stale)
        with pytest.raises(pp.Refused, match="witness"):
            action(tmux.pin(stale.pane_id), witnesses=[stale])
    assert server.panes()[stale.pane_id] == newcomer
    assert len(server.panes()) == 2


def test_brackets_can_be_forced_and_controls_stripped(server, tmux):
    pane, typed = server.recorder()
    tmux.send(pane, "a\x03\x1bb\n", bracketed="always", controls="strip")
    tmux.press(pane, "Escape", "x", gap=0.01)
    arrives(typed, b"\x1b[200~ab\n\x1b[201~\x1bx")
    for options in ({"bracketed": "yes"}, {"controls": "keep"}, {"expect_command": []}):
        with pytest.raises(pp.InvalidInput):
            tmux.send(pane, "x", **options)


@pytest.mark.parametrize("level", [1, 2])
def test_modified_keys_are_what_the_program_asked_for(server, tmux, level):
    server("set-option", "-s", "extended-keys", "on" if server.release >= (3, 5) else "always")
    modes = rf"\033[>4;{level}m"
    (ours, typed), (theirs, expected) = server.recorder(modes=modes), server.recorder(modes=modes)
    keys = "S-Enter", "C-Enter", "C-Tab", "Enter", "C-a"
    tmux.press(ours, *keys)
    server("send-keys", "-t", theirs, *keys, "@")
    until(lambda: expected().endswith(b"@"))
    arrives(typed, expected()[:-1])


def test_a_line_that_the_terminal_would_cut_is_refused(server, tmux):
    file = server.folder / "lines"
    pin = tmux.spawn(["sh", "-c", f"exec cat > {file}"])
    with pytest.raises(pp.Refused, match="would cut"):
        tmux.send(pin, "x" * 5000, enter=True)
    tmux.send(pin, ("y" * 1000 + "\n") * 5)
    arrives(lambda: rig.read(file), (b"y" * 1000 + b"\n") * 5)


def test_an_agent_behind_a_wrapper_is_expected_until_it_stops_or_exits(server, tmux):
    agent = server.folder / "agent"
    agent.write_text("#!/bin/sh\necho pid $$.; while read line; do echo got $line; done\n")
    agent.chmod(0o755)
    pin = tmux.spawn(["sh", "-c", f"{agent}; echo over; read line"])
    pid = int(tmux.wait_for(pin, re.compile(r"pid (\d+)\.")).match[1])
    for names in ("agent", ["codex", "agent"]):
        tmux.send(pin, "this\n", expect_command=names)
    tmux.wait_for(pin, re.compile(r"(?s)got this.*got this"))
    os.kill(pid, signal.SIGSTOP)
    until(lambda: rig.psutil.Process(pid).status() == rig.psutil.STATUS_STOPPED)
    with pytest.raises(pp.Refused, match="stopped"):
        tmux.send(pin, "no")
    os.kill(pid, signal.SIGKILL)
    tmux.wait_for(pin, "over")
    with pytest.raises(pp.Refused, match='expected "agent"'):
        tmux.send(pin, "no", expect_command="agent")
