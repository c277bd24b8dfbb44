"""An ordinary mistake gets an error that names the argument or the cause, and says what to do."""

import asyncio
import datetime
import decimal
import inspect
import pathlib
import re
import types

import pytest

import paneproof as pp
import rig
from paneproof import aio
from paneproof.testing import stand_in

# Each row is a call, its error, and the parts of the message, with `...` between them.
# A row that begins with `tmux.`, `agent.`, `follower.` or `watcher.` is also tried in `aio`.
TABLE = """
pp.Tmux(3) | TypeError | Tmux(): socket_path must be a string or a path...not 3
pp.Tmux(timeout="3") | TypeError | timeout must be a number, not the string '3'
pp.Tmux(timeout=None) | TypeError | timeout must be a number, not None
pp.Tmux(timeout=-1) | InvalidInput | timeout must be zero or more seconds
pp.Tmux(socket="a") | TypeError | no argument named 'socket'. Did you mean 'socket_
pp.Tmux("a", "b") | TypeError | too many positional...by name: socket_name, timeout
pp.Tmux("a", socket_name="b") | InvalidInput | path or its name, not both
pp.Tmux(via="ssh host") | TypeError | via must be a list...each word as an item
pp.Tmux(transport="tcp") | InvalidInput | transport must be 'auto' or 'socket' or 'binary'
aio.Tmux(timeout="3") | TypeError | timeout must be a number
aio.Tmux(soket_name="a") | TypeError | Did you mean 'socket_name'?
absent.snapshot() | ProofUnavailable | No tmux server is running...start a server with spawn
pp.Tmux("no-such-name").find() | ProofUnavailable | /no-such-name...No tmux server...socket_name=
absent.find(owner="a") | ProofUnavailable | No tmux server is running
absent.kill("%0") | ProofUnavailable | %0...No tmux server is running
absent.capture("%0") | ProofUnavailable | No tmux server is running...(reason: no_server)
without_tmux(lambda: absent.spawn(["/bin/sh"])) | ProofUnavailable | tmux is not installed...3.2
pp.Tmux(absent.socket_path, binary="/no/tmux").spawn() | ProofUnavailable | /no/tmux...binary
pp.Tmux(via=["no-such-ssh"]).find() | ProofUnavailable | no-such-ssh
tmux.prove(3) | TypeError | pin must be a pin, or a pane id such as '%3', not 3
tmux.prove(None) | TypeError | pin must be a pin...not None
tmux.prove([pin]) | TypeError | pin must be a pin...not a list
tmux.prove(forgotten()) | TypeError | pin must be a pin...forget to await
tmux.prove("pp1:x") | InvalidInput | cannot read the pin
tmux.pin(3) | TypeError | Tmux.pin(): pane must be a pin
tmux.pin("3") | ProofUnavailable | not a pane id such as %3
tmux.pin("builder") | ProofUnavailable | not a pane id...Use find
tmux.pin("main:0.1") | ProofUnavailable | not a pane id...Use find
tmux.pin("%999") | NotLive | %999 is not live...no such pane...Drop the pin
tmux.pin("%0", "123") | TypeError | pid must be a whole number
tmux.pin("%0", owner="other") | OwnerChanged | has another owner..."other"
tmux.require_live(pin, pid=1) | IdentityChanged | runs another process...Expected pid 1
tmux.snapshot(["a"]) | TypeError | fields must be a dict
tmux.snapshot({"a": 1}) | TypeError | fields['a'] must be a string, not 1
tmux.snapshot({1: "#D"}) | TypeError | the keys of fields must be a string
tmux.find(name="a") | TypeError | no argument named 'name'. It takes session, window, owner
tmux.find(session=0) | TypeError | session must be a string
tmux.watch(fields=["a"]) | TypeError | fields must be a dict
tmux.watch(fields=["ab"]) | TypeError | fields must be a dict
tmux.watch({"a": "#D"}) | TypeError | refresh must be a number, not a dict
tmux.watch(refresh=-1) | InvalidInput | refresh must be zero or more seconds
tmux.watch(agent=True) | TypeError | Did you mean 'agents'?
tmux.kill() | TypeError | missing 1 required positional argument: 'pin'
tmux.kill([pin]) | TypeError | Tmux.kill(): pin must be a pin...not a list
tmux.kill("my-key") | ProofUnavailable | "my-key" is not a pane id...never succeed...find(key=
tmux.kill(tmux) | TypeError | pin must be a pin...Tmux
tmux.kill(forgotten()) | TypeError | Tmux.kill(): pin...forget to await
tmux.kill(pin, 5) | TypeError | too many positional...grace
tmux.kill(pin, force=True) | TypeError | no argument named 'force'. It takes
tmux.kill(pin, grace="2") | TypeError | grace must be a number
tmux.kill(pin, grace=-1) | InvalidInput | grace must be zero or more seconds
tmux.kill(pin, reap="no") | TypeError | reap must be True or False, not the string 'no'
tmux.kill(pin, authorize=False) | TypeError | authorize must be a function
tmux.kill(pin, witnesses=pin) | TypeError | witnesses must be a list...Put it in a list
tmux.kill(pin, witnesses=["%999"]) | Refused | witness %999 is not proven live
tmux.teardown(pin) | TypeError | pins must be a list, not a paneproof.Pin. Put it in a list
tmux.teardown("%0") | TypeError | pins must be a list...Put it in a list
tmux.teardown([pin, 3]) | TypeError | pins[1] must be a pin
tmux.teardown([pin], ledger=True) | TypeError | ledger must be a paneproof.Ledger, or a string
tmux.teardown([pin], ledger=names) | TypeError | ledger must be...not a paneproof.Names
tmux.teardown([pin], ledger=pp.Ledger) | TypeError | not the class Ledger itself
tmux.teardown([pin], ledger=folder) | StoreError | is a directory. Give the path of a file
tmux.spawn("sleep 600") | TypeError | argv must be a list...No shell reads it
tmux.spawn("sleep", "600") | TypeError | argv must be a list
tmux.spawn(["sleep", 600]) | TypeError | argv[1] must be a string or a path, not 600
tmux.spawn({"sleep", "600"}) | TypeError | argv must be a list or None, not a set
tmux.spawn([]) | InvalidInput | argv is empty...None for a shell
tmux.spawn(["sleep 600"]) | CommandFailed | "sleep 600"...each word as its own argument
tmux.spawn(["sh"], cwd="/no/such") | CommandFailed | /no/such...no such directory
tmux.spawn(["sh"], env={"PORT": 80}) | TypeError | env['PORT'] must be a string
tmux.spawn(["sh"], env=["KEY=secret"]) | TypeError | env must be a dict or None, not a list.
tmux.spawn(["sh"], sesion="a") | TypeError | Did you mean 'session'?
tmux.spawn(["sh"], key="a") | TypeError | no argument named 'key'...use Tmux.ensure(key, argv)
tmux.spawn(["sh"], size=80) | TypeError | size must be a pair
tmux.spawn(["sh"], size="80x24") | TypeError | size must be a pair
tmux.spawn(["sh"], size=(80, 2.5)) | TypeError | size[1] must be a whole number
tmux.spawn(["sh"], size=(-1, 2)) | InvalidInput | size[0] must be from 0
tmux.spawn(["sh"], split=True) | TypeError | split must be a pin
tmux.spawn(["sh"], split=pin, direction="down") | InvalidInput | direction must be 'below' or
tmux.spawn(["sh"], history_limit="9") | TypeError | history_limit must be a whole number
tmux.spawn(["sh"], owner="") | InvalidInput | owner is empty
tmux.spawn(["sh"], log=True) | TypeError | log must be a string or a path
tmux.respawn(pin, "sh") | TypeError | argv must be a list
tmux.ensure(1, ["sh"]) | TypeError | key must be a string
tmux.ensure(["sh"], "key") | TypeError | key must be a string, not a list
tmux.ensure("key", ["sh"], onwer="a") | TypeError | Tmux.ensure()...Did you mean 'owner'?
tmux.ensure("key", ["sh"], cwd=1) | TypeError | Tmux.ensure(): cwd must be
tmux.ensure("key", ["sh"], names=["a"]) | TypeError | names must be a paneproof.Names
tmux.claim(pin, 7) | TypeError | owner must be a string or None
tmux.submit(pin, b"text") | TypeError | text must be a string, not b'text'
tmux.submit(pin, "text", ready=True) | TypeError | ready must be a string or a compiled pattern
tmux.submit(pin, "text", follower=ledger) | TypeError | follower must be a...Follower
tmux.run(pin, ["ls", "-l"]) | TypeError | command must be a string, not a list
tmux.run("ls", pin) | TypeError | command must be a string, not a paneproof.Pin
tmux.run(pin, "ls", timeout="3") | TypeError | timeout must be a number or None
tmux.run(pin, "ls", timeout=timedelta(1)) | TypeError | timeout must be a number...timedelta
tmux.wait_command(pin, -1) | InvalidInput | timeout must be zero or more seconds
tmux.send(pin, 42) | TypeError | text must be a string, not 42
tmux.send(pin, "text", True) | TypeError | too many positional...enter
tmux.send(pin, "\\x03") | InvalidInput | control character
tmux.send(pin, "a", controls="ignore") | InvalidInput | controls must be 'refuse' or 'strip'
tmux.send(pin, "a", bracketed="never") | InvalidInput | bracketed must be True or False...'always'
tmux.send(pin, "a", enter=True, enter_delay=-1) | InvalidInput | enter_delay must be zero or more
tmux.send(pin, "a", expect_command=[]) | InvalidInput | expect_command is empty. Give None
tmux.press(pin, "Entr") | InvalidInput | Entr
tmux.press(pin, "Ctrl-C") | InvalidInput | Ctrl-C
tmux.press(pin, ["C-c", "Enter"]) | TypeError | each of keys must be a string...separate arguments
tmux.press(pin, 1) | TypeError | each of keys must be a string, not 1
tmux.press(pin, "a", gap=-1) | InvalidInput | gap must be zero or more
tmux.capture(pin, history=True) | TypeError | history must be a whole number or None, not True
tmux.capture(pin, history=-5) | InvalidInput | history must be from 0
tmux.read(pin, since=0) | TypeError | since must be a string
tmux.read(pin, since=reading) | TypeError | since must be a string...paneproof.Reading
tmux.read(pin, since="yesterday") | InvalidInput | mark
tmux.read_many(pin) | TypeError | pins must be a list...Put it in a list
tmux.read_many([pin], reading.mark) | TypeError | since must be a list...Put it in a list
tmux.read_many([pin], []) | InvalidInput | since has 0 marks for 1 pins. Give one mark
tmux.wait_for(pin) | InvalidInput | at least one pattern
tmux.wait_for(pin, "done", 30) | TypeError | each of patterns must be a string...timeout=30
tmux.wait_for(pin, ["a", "b"]) | TypeError | patterns...separate arguments
tmux.wait_for(pin, "a", timeot=1) | TypeError | Did you mean 'timeout'?
tmux.wait_idle(pin, quiet=None) | TypeError | quiet must be a number
tmux.wait_exit(pin, "3") | TypeError | timeout must be a number
tmux.command(pin, "resize-pane -Z") | Refused | each word as its own argument
tmux.command(pin, "kill-pane") | Refused | kill-pane...not one of the allowed...use kill
tmux.command(pin, "resize-pane", "-x", 80) | TypeError | each of words must be a string, not 80
tmux.unguarded(["list-panes"]) | TypeError | words...separate arguments
pp.kill(pin, grase=1) | TypeError | Did you mean 'grace'?
pp.prove(3) | TypeError | pin must be a pin
pp.whoami("socket") | TypeError | tmux must be a paneproof.Tmux
pp.watch(tmux) | TypeError | servers must be a list...Put it in a list
pp.watch([aio_tmux]) | TypeError | servers[0] must be a paneproof.Tmux...its .blocking
pp.Pin(3) | TypeError | pane_id must be a string such as '%3'
pp.Pin("%3", "12") | TypeError | pid must be a whole number
pp.Pin("%3", owner=1) | TypeError | owner must be a string
pp.Pin.parse(pin) | TypeError | text must be a string from str(pin)
bool(tmux.prove(pin)) | TypeError | neither true nor false...status
snapshot[0] | TypeError | pane id such as '%3'...list(snapshot)
snapshot[pin] | TypeError | pane id such as '%3'...prove(pin)
snapshot.prove(3) | TypeError | pin must be a pin
snapshot.owned_by(None) | TypeError | owner must be a string
snapshot.terminals("KEY", "no-such") | InvalidInput | no-such...field
watcher.prove(3) | TypeError | pin must be a pin
watcher.prove_many(pin) | TypeError | pins must be a list...Put it in a list
watcher.prove_many("%0") | TypeError | pins must be a list...Put it in a list
watcher.prove_many([None]) | TypeError | pin must be a pin
watcher.wait("1") | TypeError | timeout must be a number
watcher.snapshot | ProofUnavailable | call sync first
stand_in("answer hi") | TypeError | plans must be a dict...{'': 'answer hi'}
stand_in({"a": ["ask make"]}) | TypeError | plans['a'] must be a string, not a list
stand_in({"a": "anser hi"}) | InvalidInput | plans['a']...'anser hi' must begin with...answer, ask
stand_in({"a": "stall\\n  answer hi"}) | InvalidInput | '  answer hi' must begin with
stand_in({"a": "stall 5s"}) | InvalidInput | 'stall 5s' must end with a number of seconds
pp.Agent.start(["claude"]) | TypeError | Agent.start(): tmux must be a paneproof.Tmux, not a list
pp.Agent.start(aio_tmux, ["claude"]) | TypeError | not a paneproof.aio.Tmux...its .blocking
pp.Agent.start(tmux, "claude") | TypeError | argv must be a list
pp.Agent.start(tmux, []) | InvalidInput | argv is empty
pp.Agent.start(tmux, ["cluade"]) | InvalidInput | 'cluade', which is not Claude Code...give kind
pp.Agent.start(tmux, ["a"], kind="gpt") | InvalidInput | kind must be one of...'claude'
pp.Agent.start(tmux, ["/no/claude"]) | CommandFailed | /no/claude...check its name
pp.Agent.start(tmux, ["claude"], cdw=".") | TypeError | Agent.start()...Did you mean 'cwd'?
pp.Agent.start(tmux, ["claude"], key="a") | TypeError | use Agent.ensure(tmux, key, argv)
pp.Agent.start(tmux, ["claude"], resume=True) | TypeError | resume must be a string
pp.Agent.ensure(tmux, "k", ["claude"], "id") | TypeError | resume must be True or False
pp.Agent.ensure(tmux, "k", ["claude"], drect=True) | TypeError | Did you mean 'direct'?
pp.Agent(tmux, pin) | InvalidInput | Claude Code
pp.Agent(pin, tmux) | TypeError | tmux must be a paneproof.Tmux, not a paneproof.Pin
aio.Agent.start(tmux, ["claude"]) | TypeError | must be a paneproof.aio.Tmux, not a paneproof.Tmux
aio.Agent.ensure(aio_tmux, "k", ["claude"], sesion="a") | TypeError | Did you mean 'session'?
agent.ask("text", 60) | TypeError | Agent.ask(): id must be a string...not 60...write timeout=60
agent.ask(["text"]) | TypeError | text must be a string
agent.ask("text", id="") | InvalidInput | id is empty. Give None
agent.begin("text", timeout="3") | TypeError | timeout must be a number
agent.wait(60) | TypeError | id must be a string or None, not 60
agent.wait(forgotten()) | TypeError | id must be a string...forget to await
agent.wait("no-such-turn") | InvalidInput | no-such-turn
agent.progress(1) | TypeError | id must be a string
agent.reply(pp.Turn("a", "done")) | TypeError | must be a paneproof.Request, not a paneproof.Turn
agent.reply(None) | TypeError | request must be a paneproof.Request, not None
agent.reply(request, "no") | TypeError | allow must be True or False
agent.reply(request, answers=["yes"]) | TypeError | answers[0] must be a list...Put it in a list
agent.reply(request, choice=1) | TypeError | choice must be a string
agent.steer(None) | TypeError | text must be a string
agent.status("1") | TypeError | timeout must be a number
agent.kill(0) | TypeError | too many positional...grace
asking.ask("text") | Refused | shows a permission about Bash. Answer it with reply
pp.Ledger(None) | TypeError | Ledger(): path must be a string or a path
pp.Ledger(folder) | StoreError | is a directory
pp.Ledger(follower.path) | StoreError | no ledger, so choose another path
pp.Ledger(folder / "new", timeout=0) | InvalidInput | timeout must be more than zero
ledger.record([pin]) | TypeError | pin must be a pin
ledger.forget(pin) | TypeError | debt_id must be a whole number
ledger.finalize(pin) | IdentityChanged | has no debt in this ledger
ledger.replay(through=tmux) | TypeError | through must be a list...Put it in a list
ledger.adopt(pin, through=[tmux]) | TypeError | through must be a paneproof.Tmux
follower.sync(pp.Terminal("a")) | TypeError | terminals must be a list...Put it in a list
follower.sync(snapshot) | TypeError | terminals[0] must be a paneproof.Terminal...Pane...terminals(
follower.sync(list(snapshot)) | TypeError | Pass snapshot.terminals(
follower.transfer("%0", "key") | Refused | "%0"...the id of a Terminal...SERVER:%3
follower.sync([("a", "b", "c")]) | TypeError | terminals[0] must be a paneproof.Terminal
follower.sync([pp.Terminal(1)]) | TypeError | terminals[0].id must be a string, not 1
follower.sync([pp.Terminal("a")] * 2) | InvalidInput | twice
follower.post(pin, "idle") | TypeError | key must be a string
follower.post("key", {1, 2}) | InvalidInput | data cannot be stored as JSON
follower.post("key", 1, origin="me") | InvalidInput | origin must be 'hook' or 'osc'
follower.status(3) | TypeError | key must be a string, not 3
follower.wait("key", 30) | TypeError | until must be a function, not 30
follower.wait("key", forgotten) | TypeError | until must be a plain function
follower.transfer(pp.Terminal("a"), "key") | TypeError | terminal must be a string
names.write("key", None) | TypeError | name must be a string
names.read(3) | TypeError | key must be a string
pp.install_block(folder / "a.md", "text", "m") | TypeError | by name: marker, comment
pp.install_block(folder / "a.md", ["a"], marker="m") | TypeError | text must be a string
pp.install_block(folder / "a", "a", marker="m", comment="#") | TypeError | comment must be a pair
pp.install_block(folder / "a.json", "a", marker="m") | Refused | has no comments
aio_tmux.__enter__() | TypeError | Use 'async with'
iter(aio_tmux.watch()) | TypeError | Use 'async for'
"""
ROWS = [row.split(" | ") for row in TABLE.strip().splitlines()]
TWINS = "tmux.", "agent.", "follower.", "watcher."


@pytest.fixture
def names(server, idle, tmux, ledger, monkeypatch):
    """What the rows refer to."""

    def without_tmux(call):
        with monkeypatch.context() as patch:
            patch.setenv("PATH", str(idle.folder))
            return call()

    async def forgotten():
        pass

    def call_forgotten():
        coroutine = forgotten()
        coroutine.close()
        return coroutine

    pin = tmux.pin("%0")
    agent = pp.Agent.start(tmux, stand_in(), env={"TMPDIR": server.folder})
    asking = pp.Agent.start(tmux, stand_in(), env={"TMPDIR": server.folder})
    asking.ask("ask make")
    follower = pp.Follower(server.folder / "follower")
    with agent, asking, follower, tmux.watch() as watcher:
        yield locals() | {
            "pp": pp,
            "aio": aio,
            "stand_in": stand_in,
            "absent": pp.Tmux(idle.socket),
            "aio_tmux": aio.Tmux(server.socket, timeout=30),
            "folder": server.folder,
            "names": pp.Names(server.folder),
            "reading": tmux.read(pin),
            "request": pp.Request("permission"),
            "snapshot": tmux.snapshot(),
            "timedelta": datetime.timedelta,
        }


def error_of(call, names):
    async def finish(result):
        return await (anext(result) if inspect.isasyncgen(result) else result)

    try:
        result = eval(call.replace("forgotten()", "call_forgotten()"), names)
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            asyncio.run(finish(result))
    except Exception as error:
        return error
    return None


def wrong_rows(rows, names):
    errors = [(row, error_of(row[0], names)) for row in rows]
    return {
        call: repr(error)
        for (call, kind, parts), error in errors
        if type(error).__name__ != kind
        or not re.search(".*".join(map(re.escape, parts.split("..."))), str(error))
    }


@pytest.mark.one_transport
@pytest.mark.local
def test_each_mistake_is_explained_and_changes_nothing(server, names):
    before = server.panes()
    assert wrong_rows(ROWS, names) == {}
    tmux = names["aio_tmux"]
    twins = {
        "tmux": tmux,
        "agent": aio.Agent(tmux, names["agent"]),
        "follower": aio.Follower(names["follower"].path),
        "watcher": aio.Watcher(names["watcher"]),
    }
    assert wrong_rows([row for row in ROWS if row[0].startswith(TWINS)], names | twins) == {}
    assert server.panes() == before
    assert names["agent"].status().state == "idle"


def test_the_stand_in_takes_free_text_in_an_answer_and_in_a_prompt(server, tmux):
    command = stand_in({"Go": "\nstall 0.01\n\nanswer one\n  two"})
    with pp.Agent.start(tmux, command, env={"TMPDIR": server.folder}) as agent:
        assert [agent.ask(it).answer for it in ("Go", "anser hi")] == ["one\n  two", "anser hi"]


def test_every_call_checks_its_arguments_except_those_of_a_tick():
    found = [getattr(pp, name) for name in pp.__all__]
    found += [getattr(aio, name) for name in aio.__all__]
    for kind in filter(inspect.isclass, found[:]):
        found += [getattr(kind, name) for name in vars(kind) if name[0] != "_"]
    unchecked = {
        it.__qualname__
        for it in found
        if (inspect.isfunction(it) or inspect.ismethod(it))
        and inspect.signature(it).parameters.keys() - {"self"}
        and not hasattr(it, "__wrapped__")
    }
    assert unchecked == {
        *("prove", "Tmux.prove", "Snapshot.prove", "Snapshot.terminals", "Follower.sync"),
        *("Watcher.sync", "Watcher.prove", "Watcher.prove_many", "Pin.parse"),
    }


def test_the_other_forms_of_an_argument_are_taken(server, tmux):
    pin = tmux.spawn(
        (word for word in [pathlib.Path("sh"), b"-c", 'echo "$A."; exec sleep 600']),
        env=types.MappingProxyType({"A": b"given", "B": None}),
        size=[90, 20],
        witnesses={"%0"},
    )
    assert tmux.wait_for(str(pin), "given.", timeout=decimal.Decimal(30)).index == 0
    assert server.show(pin.pane_id, "#{window_width}") == "90"
    assert len(tmux.read_many(tmux.snapshot())) == 2
    assert tmux.teardown(pane for pane in tmux.find() if pane.pin == pin)
    assert not rig.runs(pin.pid)
