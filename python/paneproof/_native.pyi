"""The Rust core. Private: panes aside, it trades in tuples, from which the API builds values."""

from collections.abc import Callable, Sequence
from os import PathLike
from typing import Any, Protocol, Self, TypeAlias, final

from paneproof._follower import Terminal
from paneproof._pin import Pane

__all__ = [
    "MOST_WITNESSES",
    "VERSION",
    "Aliases",
    "Client",
    "Inventory",
    "Origin",
    "Snapshot",
    "Starting",
    "Watcher",
    "build_panes_as",
    "check_name",
    "has_ended",
    "on_failure",
    "parse_pin",
    "pin_place",
    "pin_text",
    "pinned_process",
    "process_table",
    "socket_path",
    "stamp",
    "this_process",
    "token",
]

class _Pin(Protocol):
    @property
    def pane_id(self) -> str: ...

_Path: TypeAlias = str | PathLike[str]
_Key: TypeAlias = str | None
_Pins: TypeAlias = Sequence[_Pin]
_Fields: TypeAlias = Sequence[tuple[str, str]]
# The arguments of Pin.
_PinParts: TypeAlias = tuple[str, int | None, str | None, str | None, str | None]
# Status, reason, detail, pane.
_ProofParts: TypeAlias = tuple[str, Any, Any, Pane | None]
# Status, reason, survivors.
_OutcomeParts: TypeAlias = tuple[Any, str | None, list[int]]
# argv, env, cwd.
_Program: TypeAlias = tuple[Sequence[str] | None, Sequence[tuple[str, str | None]], _Path | None]
# Pin, witnesses, reap, stored members, command.
_Job: TypeAlias = tuple[_Pin, _Pins, bool, Sequence[str], str | None]
# Takes each job that is about to begin, by index and with its members. Returns those to withdraw.
_Commit: TypeAlias = Callable[[list[tuple[int, list[str]]]], list[int]]
# Id, exported, shown, connected, source, target, places left.
_Record: TypeAlias = tuple[str, _Key, _Key, bool, _Key, _Key, list[str]]
# Moves, records to store, terminals that exited, posts to clear.
_Plan: TypeAlias = tuple[
    list[tuple[Any, str, str, _Key]], list[_Record], list[str], list[tuple[str, str]]
]

VERSION: str
MOST_WITNESSES: int

def on_failure(build: Callable[[str, str, _ProofParts | None], BaseException]) -> None:
    """Take the function that builds an exception from a code, a message and a proof."""

def build_panes_as(cls: type[Pane]) -> None: ...
def pin_text(pin: _Pin) -> str: ...
def pin_place(pin: _Pin, default_socket: str) -> str:
    """What a debt is filed under: the same for every pin of one pane and pid."""

def parse_pin(text: str, or_id: bool) -> _PinParts: ...
def socket_path(name: str | None) -> str:
    """Where `tmux -L name`, or plain `tmux`, would look."""

def check_name(what: str, text: str) -> None:
    """Refuse an owner, key or id that is empty or too long."""

def token(text: bytes) -> str:
    """Write all but letters, digits and `_./%@-` as `+XX`."""

def this_process() -> str:
    """The caller, as a stored process."""

def pinned_process(pin: _Pin) -> str | None: ...
def has_ended(process: str) -> bool:
    """Whether a stored process is proven to have ended."""

def stamp(path: bytes) -> object | None:
    """Something that the next write to the file is sure to change, if there is such a thing."""

def process_table(whole: bool) -> list[tuple[int, int, int]]:
    """For the benchmark: each pid, parent and start time, or only those that a reap reads."""

@final
class Origin:
    def pin(self, id: str, pid: int, dead: bool, owner: str | None) -> _PinParts: ...

@final
class Client:
    def __new__(
        cls,
        path: _Path | None,
        name: str | None,
        timeout: float,
        transport: str,
        binary: _Path,
        config_file: _Path | None,
    ) -> Self: ...
    @property
    def socket_path(self) -> str: ...
    def prove(self, pin: _Pin) -> _ProofParts: ...
    def require_live(self, pin: _Pin, pid: int | None, owner: str | None) -> Pane: ...
    def freeze(self, pin: _Pin) -> _PinParts:
        """The full pin of a pane that is live or dead."""

    def snapshot(self, fields: _Fields) -> Snapshot: ...
    def find(
        self, session: str | None, window: str | None, owner: str | None, no_server_ok: bool
    ) -> list[Pane]: ...
    def whoami(self, nearest: bool) -> _PinParts | None: ...
    def adopt(
        self, key: str, variable: str, owner: str | None, witnesses: _Pins
    ) -> _PinParts | None: ...
    def kill(
        self,
        pin: _Pin,
        pid: int | None,
        witnesses: _Pins,
        authorize: Callable[..., bool] | None,
        reap: bool,
        grace: float,
        allow_self: bool,
    ) -> _OutcomeParts: ...
    def teardown(
        self, jobs: Sequence[_Job], replay: bool, grace: float, commit: _Commit | None
    ) -> list[_OutcomeParts]: ...
    def is_exempt(self, pin: _Pin, witnesses: _Pins) -> bool:
        """Whether a teardown would refuse it as a witness or as the caller's own pane."""

    def spawn(
        self,
        what: _Program,
        owner: str | None,
        key: tuple[str, str] | None,
        remain_on_exit: bool,
        history_limit: int | None,
        session: str | None,
        new_session: bool | None,
        window_name: str | None,
        size: tuple[int, int] | None,
        split: _Pin | None,
        direction: str,
        length: str | None,
        witnesses: _Pins,
        store: Callable[..., object] | None,
    ) -> _PinParts:
        """`store` gets the parts of the new pin before its program runs."""

    def respawn(
        self, pin: _Pin, what: _Program, witnesses: _Pins, store: Callable[..., object] | None
    ) -> _PinParts: ...
    def claim(self, pin: _Pin, owner: str | None, witnesses: _Pins) -> _PinParts: ...
    def send(
        self,
        pin: _Pin,
        text: str,
        enter_after: float | None,
        bracketed: bool,
        expect_command: str | None,
        witnesses: _Pins,
    ) -> None: ...
    def press(
        self, pin: _Pin, keys: Sequence[str], expect_command: str | None, witnesses: _Pins
    ) -> None: ...
    def capture(
        self, pin: _Pin, history: int | None, join: bool, escapes: bool, witnesses: _Pins
    ) -> str: ...
    def command(self, pin: _Pin, words: Sequence[str], witnesses: _Pins) -> str: ...
    def watch(self, refresh: float, fields: _Fields) -> Watcher: ...
    def diagnose(self) -> tuple[bool, bool, bool, tuple[str, bool, bool] | None, str | None]:
        """Handles, unique ids, notices; the server's version, protocol and pids, or why not."""

@final
class Snapshot:
    def __len__(self) -> int: ...
    def panes(self) -> list[Pane]: ...
    def pane(self, id: str) -> Pane | None: ...
    def prove(self, pin: _Pin) -> _ProofParts: ...
    def terminals(
        self, exported: str, shown: str, known: Inventory | None
    ) -> tuple[list[tuple[str, _Key, _Key, bool]] | None, Starting | None]:
        """The terminals unless they are `known`; and, unless they are final, what may change."""

@final
class Starting:
    def is_unchanged(self) -> bool: ...

@final
class Watcher:
    def is_quiet(self) -> bool: ...
    def sync(self) -> list[tuple[Any, Pane | None, Pane | None, tuple[str, str] | None]]:
        """Ask tmux. An event is its kind, its two panes, and an outage's reason and detail."""

    def snapshot(self) -> Snapshot: ...
    def wait(self, timeout: float) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...

@final
class Inventory:
    def __new__(cls, terminals: tuple[Terminal, ...], kind: type[Terminal]) -> Self: ...
    @property
    def given(self) -> tuple[Terminal, ...]: ...
    def equals(self, terminals: tuple[object, ...]) -> bool: ...

@final
class Aliases:
    def __new__(cls, records: Sequence[_Record]) -> Self: ...
    def plan(self, inventory: Inventory) -> _Plan: ...
    def transfer(self, terminal: str, key: str) -> _Plan: ...
    def explain(self, terminal: str) -> str: ...
