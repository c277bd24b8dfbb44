"""Marks conclude only what they can prove."""

import concurrent.futures
import re

import pytest

import paneproof as pp
import rig
import stories

pytestmark = pytest.mark.one_transport
ERASE = "\x1b[H\x1b[2J"


@pytest.fixture
def pane(server, tmux):
    """A pane, and a way to print in it that returns once tmux has it all."""
    pane, say = server.speaker()
    titles = map(str, range(1000))

    def write(text):
        say(f"{text}\x1b]2;{(title := next(titles))}\a")
        rig.until(lambda: server.show(pane, "#T") == title)

    return tmux.pin(pane), write


def numbered(word, count):
    return "".join(f"{word} {number}\n" for number in range(count))


def after(tmux, pin, mark):
    return tmux.wait_for(pin, stories.EVERYTHING, since=mark)


@pytest.mark.parametrize("first", range(0, 24, 6))
def test_generated_output_is_read_exactly_or_said_to_be_lost(server, first):
    counts = stories.tell(server, range(first, first + 6), 60)
    assert counts["fitting"] > 0
    assert counts["lost"] < counts["readings"] / 2
    # The judge's two excuses, for screens that two different histories can leave.
    assert counts["alike"] + counts["undecided"] <= counts["readings"] / 100


@pytest.mark.parametrize("later", [250, 1500])
def test_an_error_among_heartbeats_is_not_skipped(tmux, pane, later):
    pin, write = pane
    write("beat\n" * 2300)
    mark = tmux.read(pin).mark
    write(new := "ERROR\n" + "beat\n" * later + numbered("other", 30))
    reading = tmux.read(pin, mark)
    assert reading.lost or reading.text == new
    assert tmux.wait_for(pin, "ERROR", since=mark, timeout=0).lost == reading.lost


def test_output_that_a_new_pane_has_erased_is_lost(tmux):
    pin = tmux.spawn(["bash", "--norc"], env={"PS1": "$ "})
    tmux.wait_for(pin, "$ ")
    mark = tmux.read(pin).mark
    tmux.submit(pin, r"seq 100; printf '\e[H\e[2J\e[3J'; echo $((1 + 1)) end")
    assert tmux.wait_for(pin, "2 end", since=mark).lost
    assert tmux.read(pin, mark).lost
    with pytest.raises(pp.WaitTimeout) as caught:
        tmux.wait_for(pin, "never", since=mark, timeout=0)
    assert caught.value.lost


@pytest.mark.parametrize("widths", [[40], [150], [30, 80]])
@pytest.mark.parametrize("old", [100, 2500])
def test_a_mark_survives_a_change_of_width(server, tmux, pane, widths, old):
    pin, write = pane
    write(numbered("an old answer " * 7 + "DONE", old))
    mark = tmux.read(pin).mark
    for width in widths:
        server("resize-window", "-t", pin.pane_id, "-x", width)
    assert after(tmux, pin, mark).text == ""
    write(new := "DONE\n" + numbered("new", 60))
    found, reading = after(tmux, pin, mark), tmux.read(pin, mark)
    assert (found.text, found.lost, reading.text, reading.lost) == (new, False, new, False)


@pytest.mark.parametrize("screen", ["DONE\n", "a\nDONE\nb\n> ", numbered("DONE", 23)])
def test_a_repainted_screen_is_not_new(tmux, pane, screen):
    pin, write = pane
    write(screen)
    mark = after(tmux, pin, None).mark
    write((ERASE + screen) * 2)
    assert "DONE" not in after(tmux, pin, mark).text
    write("\nDONE again\n")
    assert "DONE again" in after(tmux, pin, mark).text


@pytest.mark.parametrize("count", [1, 21, 22, 23, 24, 100])
def test_a_command_that_prints_the_same_again_is_new(tmux, count):
    pin = tmux.spawn(["bash", "--norc"], env={"PS1": "$ "})
    for _ in range(3):
        mark = tmux.submit(pin, f"seq {count}").after
        assert (
            tmux.wait_for(pin, f"{count}\n$ ", since=mark, timeout=10).text.count("\n") == count + 1
        )


def test_what_a_pager_hid_is_not_new(tmux, pane):
    pin, write = pane
    write("DONE\n\x1b[?1049hpaging")
    mark = tmux.read(pin).mark
    write("\x1b[?1049lback\n")
    assert after(tmux, pin, mark).text == "back\n"


def test_a_wait_that_follows_long_output_has_all_of_it(tmux, pane):
    pin, write = pane
    with concurrent.futures.ThreadPoolExecutor() as pool:
        waiting = pool.submit(tmux.wait_for, pin, "END", since=tmux.read(pin).mark)
        for part in range(4):
            write(numbered(f"part {part}", 300))
        write("END\n")
        found = waiting.result()
    assert found.text == "".join(numbered(f"part {it}", 300) for it in range(4)) + "END\n"
    assert tmux.read(pin, found.mark) == pp.Reading("", tmux.read(pin, found.mark).mark, False)


def test_a_tab_before_the_cursor_is_no_obstacle(tmux, pane):
    pin, write = pane
    write("a\tb> ")
    assert tmux.wait_for(pin, re.compile(r"b> \Z"), timeout=0)


def test_a_reading_past_the_limit_is_a_final_error(server, tmux):
    server("set-option", "-g", "history-limit", 50_000)
    script = f"yes {'x' * 900} | head -n 40000; echo END; sleep 600"
    pin = tmux.spawn(["sh", "-c", script], size=(1000, 24))
    rig.until(lambda: "END" in tmux.capture(pin), 60)
    with pytest.raises(pp.InvalidInput, match="past the limit"):
        tmux.read(pin)


@pytest.mark.parametrize("has_lost_one", [False, True])
def test_many_panes_are_read_as_each_alone_would_be(server, tmux, pane, has_lost_one):
    pin, write = pane
    others = [tmux.spawn(["sh", "-c", f"seq {it}; read line"]) for it in range(1, 33)]
    for count, other in enumerate(others, 1):
        tmux.wait_for(other, f"{count}\n")
    dying, finish = server.dead()
    dead = tmux.pin(dying)
    finish()
    pins = [*others[:20], pin, *others[20:], dead]
    marks = [tmux.read(it).mark if number % 2 == 0 else None for number, it in enumerate(pins)]
    write(numbered("late", 500))
    expected = [tmux.read(*each) for each in zip(pins, marks, strict=True)]
    assert [it.text for it in expected[19:21]] == [
        numbered("", 21)[3:].replace(" ", ""),
        numbered("late", 500),
    ]
    server.respawn(pins[3].pane_id)
    expected[3] = None
    if has_lost_one:
        tmux.kill(pins[17])
        expected[17] = None
    # tmux may write its own last line into the dead pane at any time. It may also have dropped the
    # program's last output, since this pane has no parent that waits until all is read.
    *readings, of_dead = tmux.read_many(pins, marks)
    assert (readings, of_dead.lost) == (expected[:-1], True)
    with pytest.raises(pp.InvalidInput, match="another occupant"):
        tmux.read_many(pins[:2], [marks[0]] * 2)
    with server.stalled(), pytest.raises(pp.ProofUnavailable):
        pp.Tmux(server.socket, timeout=0.05).read_many(pins)


@pytest.mark.parametrize("seed", [15, 524, 601])
def test_equal_blank_or_wide_lines_do_not_mislead_a_wait(server, seed):
    assert stories.tell(server, [seed], 100)["undecided"] == 0
