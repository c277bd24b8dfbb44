"""`serve`, as a client in another language sees it."""

import contextlib
import functools
import json
import os
import shlex
import shutil
import subprocess
import sys
import time

import hypothesis
import jsonschema
import pytest
from hypothesis import strategies

import paneproof as pp
import rig
from paneproof._link import protocol


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


@contextlib.contextmanager
def serving(server, *options):
    command = [*rig.PANEPROOF, "-S", server.socket, *options, "serve"]
    with subprocess.Popen(command, stdin=-1, stdout=-1) as process:

        def ask(method=None, line=None, id=1, **params):
            message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
            if method or line:
                process.stdin.write((line or json.dumps(message).encode()) + b"\n")
                process.stdin.flush()
            return json.loads(process.stdout.readline())

        ask.end_input = process.stdin.close
        yield ask


def test_bad_messages_get_errors_and_later_ones_work(server):
    with serving(server) as ask:
        for reply, code in [
            (ask(line=b"not json"), -32700),
            (ask(line=b"[" * 100_000), -32700),
            (ask(line=b"[]"), -32600),
            (ask(line=b"x" * (protocol.LONGEST_LINE + 5)), -32600),
            (ask("__init__"), -32601),
            (ask("core.__class__"), -32601),
            (ask("hello", via=["touch", "x"]), -32602),
            (ask("prove", pane="%0"), -32602),
            (ask("press", pin="%0", keys="Enter"), -32602),
        ]:
            assert reply["error"]["code"] == code
        assert ask("require_live", pin="%9")["error"]["data"]["code"] == "not_live"
        assert ask("hello")["result"]["protocol"] == 1
        assert ask("prove", pin="%0")["result"]["pane"]["pin"] == str(
            pp.Tmux(server.socket).pin("%0")
        )


def test_requests_run_at_once_can_be_cancelled_and_can_ask(server):
    with serving(server) as ask:
        assert ask("watch", id="w")["params"]["event"]["kind"] == "appeared"
        for watch in "w", "w", "ended":
            assert ask("watcher.prove", watch=watch, pin="%0")["result"]["status"] == "live"
        cancel = {"jsonrpc": "2.0", "method": "cancel", "params": {"id": "w"}}
        assert ask(line=json.dumps(cancel).encode()) == {
            "jsonrpc": "2.0",
            "id": "w",
            "result": None,
        }
        waiting = {"jsonrpc": "2.0", "id": "w", "method": "wait_exit", "params": {"pin": "%0"}}
        assert (
            ask(line=f"{json.dumps(waiting)}\n{json.dumps(cancel)}".encode())["error"]["code"]
            == -32800
        )
        question = ask("kill", pin=server.window(), authorize=True)
        answer = {"jsonrpc": "2.0", "id": question["id"], "result": True}
        assert ask(line=json.dumps(answer).encode())["result"]["status"] == "killed"


def test_a_cancelled_run_says_that_it_may_have_acted(server, tmp_path):
    pin = pp.Tmux(server.socket).spawn(["bash", "--norc"])
    params = {"pin": str(pin), "command": f"touch {tmp_path}/ran; sleep 600"}
    run = {"jsonrpc": "2.0", "id": "r", "method": "run", "params": params}
    cancel = {"jsonrpc": "2.0", "method": "cancel", "params": {"id": "r"}}
    with serving(server) as ask:
        ask(line=json.dumps(run).encode() + b"\n{")
        rig.until((tmp_path / "ran").exists)
        error = ask(line=json.dumps(cancel).encode())["error"]
    assert "may have had its effect" in error["message"]
    assert error["data"]["code"] == "outcome_unknown"


def test_a_question_that_will_never_be_answered_refuses_its_kill(server):
    cancel = {"jsonrpc": "2.0", "method": "cancel", "params": {"id": 1}}
    with serving(server) as ask:
        assert ask("kill", pin="%0", authorize=True)["method"] == "authorize"
        cancelled = ask(line=json.dumps(cancel).encode())
        assert ask("kill", pin="%0", authorize=True)["method"] == "authorize"
        ask.end_input()
        abandoned = ask()
    assert [it["error"]["data"]["code"] for it in (cancelled, abandoned)] == ["not_authorized"] * 2
    assert pp.Tmux(server.socket).prove("%0").status == "live"


@functools.cache
def schema():
    return json.loads(rig.output([*rig.PANEPROOF, "serve", "--schema"]))


def fits(value, shape):
    whole = shape | {"components": schema()["components"]}
    return jsonschema.Draft202012Validator(whole).is_valid(value)


ANY = strategies.recursive(
    strategies.sampled_from([None, True, 0, 1, -1, 0.5, 2**70, "", "%0", "false", "\ud800", "a\0"]),
    lambda it: (
        strategies.lists(it, max_size=2)
        | strategies.dictionaries(strategies.sampled_from(["pin", "regex", "flags"]), it)
    ),
    max_leaves=3,
)


def values_of(shape, name):
    """What the schema allows. Pins are often a real one, and times are short."""
    if "$ref" in shape:
        return values_of(schema()["components"]["schemas"][shape["$ref"].split("/")[-1]], name)
    if "anyOf" in shape:
        return strategies.one_of(values_of(it, name) for it in shape["anyOf"])
    if "enum" in shape:
        return strategies.sampled_from(shape["enum"])
    if "prefixItems" in shape:
        return strategies.tuples(*(values_of(it, name) for it in shape["prefixItems"])).map(list)
    if "properties" in shape:
        members = {key: values_of(it, key) for key, it in shape["properties"].items()}
        return strategies.fixed_dictionaries(members)
    words = ["%1", "%1", "%99", "x"] if name in ("pin", "pane") else ["", "a", "Enter", "(", "%1"]
    return {
        "array": lambda: strategies.lists(values_of(shape["items"], name), max_size=2),
        "object": lambda: strategies.dictionaries(
            strategies.just("a"), values_of(shape.get("additionalProperties", {}), name)
        ),
        "string": lambda: strategies.sampled_from(words),
        "integer": lambda: strategies.sampled_from([0, 1, -1, 2**40]),
        "number": lambda: strategies.sampled_from([0, 0.01, -1]),
        "boolean": strategies.booleans,
        "null": strategies.none,
    }.get(shape.get("type"), lambda: ANY)()


def test_the_schema_says_what_is_taken_and_what_is_given(server):
    """jsonschema is the judge, of parameters drawn from the schema and of ones that ignore it."""
    server.window("cat")
    # These would run programs, end the pane, or need a dialogue.
    skipped = (
        "unguarded run spawn respawn ensure kill teardown watch hello ledger.replay agent.start"
    )
    methods = [it for it in schema()["methods"] if it["name"] not in skipped.split()]

    @hypothesis.settings(max_examples=600)
    @hypothesis.given(strategies.sampled_from(methods), strategies.data())
    def check(method, data):
        params, shapes = {}, {it["name"]: it for it in method["params"]}
        for name, it in shapes.items():
            if name in ("ledger", "follower", "names", "timeout"):
                params[name] = 0.01 if name == "timeout" else name
            elif it["required"] or data.draw(strategies.booleans()):
                is_wild = name not in ("gap", "enter_delay") and not data.draw(
                    strategies.integers(0, 9)
                )
                params[name] = data.draw(ANY if is_wild else values_of(it["schema"], name))
        line = {"jsonrpc": "2.0", "id": 1, "method": method["name"], "params": params}
        reply = ask(line=json.dumps(line).encode())
        given = {k: v for k, v in params.items() if v is not None or shapes[k]["required"]}
        if not all(fits(value, shapes[name]["schema"]) for name, value in given.items()):
            assert reply["error"]["data"]["code"] == "invalid_input"
        elif "result" in reply:
            assert fits(reply["result"], method["result"]["schema"])
        else:
            assert reply["error"]["code"] in (-32000, -32602)
            assert "Expected `" not in reply["error"]["message"]
            assert fits(reply["error"]["data"], {"$ref": "#/components/schemas/ErrorData"})

    with serving(server) as ask:
        check()


def test_every_parameter_has_a_type_and_every_call_a_method():
    methods = {it["name"]: it for it in schema()["methods"]}
    assert {it for it in vars(pp.Tmux) if it[0] != "_"} - {*methods} == {"socket_path", "close"}
    untyped = [
        (name, it["name"])
        for name, method in methods.items()
        for it in method["params"]
        if not it["schema"].keys() & {"type", "anyOf", "enum", "$ref"}
    ]
    assert untyped == [("follower.post", "data")]


def test_what_does_not_fit_its_type_does_nothing(server):
    with serving(server) as ask:
        pin = ask("spawn", argv=["cat"])["result"]
        for reply in (
            ask("send", pin=pin, text="sent", enter="false"),
            ask("wait_for", pin=pin, patterns=[{"regex": "a", "flags": 2}]),
        ):
            assert reply["error"]["code"] == -32602
        endless = ask(line=b'{"jsonrpc": "2.0", "id": 1e999, "method": "hello"}')
        assert (endless["id"], endless["error"]["code"]) == (None, -32600)
        assert ask("capture", pin=pin)["result"].strip() == ""
        assert ask("kill", pin=pin)["result"]["ok"] is True


def test_hello_changes_only_what_it_names(server, tmp_path):
    carrier = f"sh -c 'echo >>{tmp_path}/used; exec \"$@\"' -"
    (program := tmp_path / "remote").write_text(f'#!/bin/sh\nexec {shlex.join(rig.PANEPROOF)} "$@"')
    program.chmod(0o700)
    with serving(server, "--via", carrier, "--remote-command", program) as ask:
        assert ask("hello", timeout=10)["result"]["socket_path"] == server.socket
        assert ask("prove", pin="%0")["result"]["status"] == "live"
    assert (tmp_path / "used").exists()


def test_it_ends_with_its_input_though_a_wait_would_never(server):
    with serving(server) as ask:
        waiting = {"jsonrpc": "2.0", "id": 2, "method": "wait_exit", "params": {"pin": "%0"}}
        ask(line=json.dumps(waiting).encode() + b"\n{")
        ask.end_input()
        assert ask()["error"]["code"] == -32800


def test_a_long_reply_is_whole_on_a_pipe_that_does_not_block(server):
    pp.Follower("f.db").post("key", long := "x" * 500_000)
    params = {"follower": "f.db", "key": "key"}
    request = {"jsonrpc": "2.0", "id": 1, "method": "follower.status", "params": params}
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    command = [*rig.PANEPROOF, "-S", server.socket, "serve"]
    with subprocess.Popen(command, stdin=-1, stdout=writer) as process, open(reader) as replies:
        os.close(writer)
        process.stdin.write(json.dumps(request).encode())
        process.stdin.close()
        assert json.load(replies)["result"]["data"] == long


def test_a_wait_for_a_status_takes_states_a_time_and_a_pin(server):
    follower, tmux = pp.Follower("f.db"), pp.Tmux(server.socket)
    follower.post("key", {"state": "idle"})
    pin = tmux.spawn(rig.SLEEP)
    with serving(server) as ask:
        wait = functools.partial(ask, "follower.wait", follower="f.db", key="key", pin=str(pin))
        assert wait(state=["ended", "idle"])["result"]["data"] == {"state": "idle"}
        assert wait(since=time.time(), timeout=0)["error"]["data"]["code"] == "wait_timeout"
        tmux.kill(pin)
        assert wait(state="working", timeout=None)["error"]["data"]["code"] == "not_live"
        assert "result" in wait(state="idle")
        assert ask("whoami")["result"] is None


def test_the_typescript_client_checks_and_runs(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}")
    if not all(map(shutil.which, ("node", "tsc", "paneproof"))):
        pytest.skip("needs Node.js, tsc and the installed command")
    monkeypatch.chdir(shutil.copytree(rig.ROOT / "docs/examples/typescript", tmp_path / "client"))
    with open("protocol.ts", "w") as types:
        types.write(rig.output(["node", "generate.mjs"], input=json.dumps(schema())))
    options = "--strict", "--target", "es2020", "--module", "commonjs"
    rig.output(["tsc", *options, "loop.ts", "node.d.ts"])
    assert rig.output(["node", "loop.js"]) == "42\ntrue\n"
