"""The protocol's one table of methods, from which the server, the client and the reference draw."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import attrs

from paneproof._link.protocol import VERSION
from paneproof._stores.follower import Follower, in_state
from paneproof._stores.ledger import Ledger
from paneproof._stores.names import Names
from paneproof._tmux import Tmux


@attrs.frozen
class Method:
    """One call of the API. Its parameters have the names in the function's signature."""

    function: Callable[..., Any]
    result: str
    store: str | None = None
    """The parameter that gives the path of the store which it is a method of."""

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """Those that a client may give."""
        found = [*inspect.signature(self.function).parameters.values()][1:]
        if self.function is Tmux.ensure:
            found[-1:] = [it for it in API["spawn"].parameters.values() if it.name != "argv"]
        if self.store:
            found.insert(0, inspect.Parameter(self.store, inspect.Parameter.KEYWORD_ONLY))
        return {it.name: it for it in found if it.name not in ("_key", "progress", "through")}


def _status_with(
    follower: Follower, key: str, state: str | None = None, timeout: float | None = 30.0
) -> Any:
    """The status under `key`, once there is one, and it has this `state` if one is given."""
    return follower.wait(key, in_state([] if state is None else [state]), timeout)


def _debts(ledger: Ledger) -> Any:
    """Every debt in the ledger."""
    return list(ledger)


API = {
    "pin": Method(Tmux.pin, "Pin"),
    "prove": Method(Tmux.prove, "Proof"),
    "require_live": Method(Tmux.require_live, "Pane"),
    "snapshot": Method(Tmux.snapshot, "Pane[]"),
    "find": Method(Tmux.find, "Pane[]"),
    "processes": Method(Tmux.processes, "Process[]"),
    "attach_argv": Method(Tmux.attach_argv, "string[]"),
    "spawn": Method(Tmux.spawn, "Pin"),
    "respawn": Method(Tmux.respawn, "Pin"),
    "ensure": Method(Tmux.ensure, "Pin"),
    "claim": Method(Tmux.claim, "Pin"),
    "kill": Method(Tmux.kill, "Outcome"),
    "teardown": Method(Tmux.teardown, "Outcome[]"),
    "submit": Method(Tmux.submit, "Receipt"),
    "send": Method(Tmux.send, "null"),
    "press": Method(Tmux.press, "null"),
    "command": Method(Tmux.command, "string"),
    "capture": Method(Tmux.capture, "string"),
    "read": Method(Tmux.read, "Reading"),
    "wait_for": Method(Tmux.wait_for, "Found"),
    "wait_idle": Method(Tmux.wait_idle, "string"),
    "wait_exit": Method(Tmux.wait_exit, "Proof"),
    "watch": Method(Tmux.watch, "null"),
    "ledger.debts": Method(_debts, "Debt[]", "ledger"),
    "ledger.record": Method(Ledger.record, "Debt", "ledger"),
    "ledger.adopt": Method(Ledger.adopt, "Debt", "ledger"),
    "ledger.finalize": Method(Ledger.finalize, "null", "ledger"),
    "ledger.forget": Method(Ledger.forget, "boolean", "ledger"),
    "ledger.replay": Method(Ledger.replay, "Outcome[]", "ledger"),
    "follower.post": Method(Follower.post, "null", "follower"),
    "follower.status": Method(Follower.status, "Status", "follower"),
    "follower.clear": Method(Follower.clear, "null", "follower"),
    "follower.resolve": Method(Follower.resolve, "string", "follower"),
    "follower.sync": Method(Follower.sync, "Move[]", "follower"),
    "follower.transfer": Method(Follower.transfer, "Move", "follower"),
    "follower.explain": Method(Follower.explain, "string", "follower"),
    "names.write": Method(Names.write, "null", "names"),
    "names.read": Method(Names.read, "string", "names"),
    "names.remove": Method(Names.remove, "null", "names"),
    "follower.wait": Method(_status_with, "Status", "follower"),
}


def schema() -> dict[str, Any]:
    """The methods as an OpenRPC document."""

    def parameter(it: inspect.Parameter) -> dict[str, Any]:
        is_required = it.default is it.empty
        facts = {"description": "a path" if it.annotation is it.empty else str(it.annotation)}
        return {
            "name": it.name,
            "required": is_required,
            "schema": facts | ({} if is_required else {"default": it.default}),
        }

    methods = [
        {
            "name": name,
            "summary": " ".join((inspect.getdoc(method.function) or "").split("\n\n")[0].split()),
            "paramStructure": "by-name",
            "params": [*map(parameter, method.parameters.values())],
            "result": {"name": method.result, "schema": {}},
        }
        for name, method in API.items()
    ]
    return {
        "openrpc": "1.3.2",
        "info": {"title": "paneproof serve", "version": str(VERSION)},
        "methods": methods,
    }
