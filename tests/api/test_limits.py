"""Each stated limit, from both sides."""

import itertools

import pytest

import impostor
import paneproof as pp
import rig
from impostor import printed
from rig import SLEEP, until


@pytest.mark.long
def test_every_action_takes_32_witnesses_with_the_longest_owners(server, tmux, ledger, tmp_path):
    owner = "é" * 512
    terms = {"witnesses": [tmux.claim(pane, owner) for pane in server.windows(32)]}
    pin = tmux.spawn(["bash", "--norc"], owner=owner, session="new", history_limit=9, **terms)
    assert pp.Pin.parse(str(pin)) == pin
    tmux.submit(pin, "number=6", **terms)
    tmux.run(pin, "other=7", **terms)
    tmux.send(pin, "echo $((number * other)) answers", **terms)
    tmux.press(pin, "Enter", **terms)
    tmux.wait_for(pin, "42 answers")
    assert "42" in tmux.capture(pin, **terms) + tmux.command(pin, "clear-history", **terms)
    split = tmux.spawn(SLEEP, split=pin, owner=owner, **terms)
    pin = tmux.claim(tmux.respawn(pin, SLEEP, reap=True, **terms), "ü" * 512, **terms)
    keyed = tmux.ensure(owner, SLEEP, name="n" * 100_000, names=pp.Names(tmp_path), **terms)
    ledger.record(keyed, **terms)
    outcomes = tmux.kill(pin, **terms), *tmux.teardown([split], **terms), *ledger.replay()
    assert [outcome.status for outcome in outcomes] == ["killed"] * 3


def test_the_longest_text_arrives(server, tmux):
    pane, typed = server.recorder()
    tmux.send(pane, "x" * (4 << 20))
    until(lambda: len(typed()) == 4 << 20, timeout=120)


def test_the_longest_argument_and_variable_arrive(tmux):
    longest = 131_071
    code = 'echo "sizes ${#0} ${#A}"; read line'
    pin = tmux.spawn(["sh", "-c", code, "x" * longest], env={"A": "x" * (longest - 2)})
    assert tmux.wait_for(pin, "sizes").text.split()[1:] == [str(longest), str(longest - 2)]


def test_the_longest_fields_are_listed(tmux):
    assert tmux.snapshot({"a": "x" * 16_000})["%0"].fields["a"] == "x" * 16_000


def test_the_largest_status_and_name_are_kept(tmp_path):
    follower, names, key = pp.Follower(tmp_path / "f"), pp.Names(tmp_path), "k" * 1024
    follower.sync([pp.Terminal(key, key, key)])
    follower.post(key, "x" * ((1 << 20) - 2))
    names.write(key, "n" * 100_000)
    assert (len(follower.status(key).data), len(names.read(key))) == ((1 << 20) - 2, 100_000)


def test_the_mark_of_the_tallest_screen_is_read_back(tmux):
    pin = tmux.spawn(["sh", "-c", "seq 9999; read line"], size=(20, 10_000))
    assert tmux.read(pin, tmux.wait_for(pin, "9999\n").mark).text == ""


def test_input_past_each_limit_is_refused_under_a_cap_on_memory_and_time(server, idle):
    code = """
        import resource
        tmux, huge = pp.Tmux(sys.argv[1]), "x" * (32 << 20)
        follower, ledger = pp.Follower(sys.argv[3] + "/f"), pp.Ledger(sys.argv[3] + "/l")
        if sys.platform == "linux":
            resource.setrlimit(resource.RLIMIT_AS, (400 << 20, resource.RLIM_INFINITY))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        for call in (
            lambda: pp.Tmux(sys.argv[2], timeout=60).snapshot(),
            lambda: pp.Pin.parse("pp1:" + huge),
            lambda: tmux.claim("%0", huge[:1025]),
            lambda: tmux.send("%0", huge[: (4 << 20) + 1]),
            lambda: tmux.kill("%0", witnesses=["%1"] * 33),
            lambda: ledger.record("%0", witnesses=["%1"] * 33),
            lambda: tmux.spawn(["echo", huge[:140_000]]),
            lambda: tmux.spawn(["true"], env={"A": huge}),
            lambda: tmux.snapshot({"a": huge[:20_000]}),
            lambda: tmux.spawn(["true"], witnesses=["%0"] * 33),
            lambda: tmux.spawn(["true"], owner=huge),
            lambda: tmux.spawn(["true", *[huge[:100_000]] * 100]),
            lambda: tmux.submit("%0", huge),
            lambda: tmux.read("%0", since=huge),
            lambda: tmux.wait_for("%0", "x", since=huge),
            lambda: tmux.prove("pp1:" + huge),
            lambda: tmux.ensure(huge, ["true"], name="n", names=pp.Names(sys.argv[3])),
            lambda: tmux.find(fields={"a": huge}),
            lambda: tmux.watch(fields={"a": huge}).sync(),
            lambda: follower.post(huge, 1),
            lambda: follower.post("a", huge),
            lambda: follower.sync([pp.Terminal("t", huge[:1025], "b")]),
            lambda: pp.Names(sys.argv[3]).write("a", huge),
        ):
            try:
                print("accepted", call())
            except pp.Error as error:
                print("past the limit" in str(error) and len(str(error)) < 300)
    """
    with impostor.serving(idle.socket, lambda request: itertools.repeat(printed(b"x" * 16_000))):
        said = rig.output(rig.script(code, server.socket, idle.socket, server.folder))
    assert said.split() == ["True"] * 23
    assert list(server.panes()) == ["%0"]
