"""The Rust core. Private: it takes and gives the API's own values, and named options."""

from collections.abc import Callable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, Self, TypeAlias, TypedDict, TypeVar, final

from paneproof._values.event import Event
from paneproof._values.outcome import Outcome, Process
from paneproof._values.output import Reading, Receipt
from paneproof._values.pin import Pane, Pin
from paneproof._values.proof import Diagnosis, Gone, Proof, Unavailable
from paneproof._values.requests import Begun, Job, Respawn, Spawn, Typing
from paneproof._values.terminal import Exported, Move, Terminal

__all__ = [
    "KEY_VARIABLE",
    "LONG_BURST",
    "MOST_EARLIER",
    "MOST_WITNESSES",
    "VERSION",
    "Aliases",
    "Client",
    "FileWatch",
    "Finally",
    "Hub",
    "InputLock",
    "InputStyle",
    "Inventory",
    "Observer",
    "Origin",
    "RunningCommand",
    "Snapshot",
    "SystemProcess",
    "TmuxRun",
    "Wakeup",
    "WakeupPipe",
    "Watcher",
    "changes",
    "check_formats",
    "check_name",
    "check_reach",
    "end_with_parent",
    "founder",
    "has_ended",
    "is_ok",
    "own_key",
    "parse_pin",
    "peer_of",
    "pin_place",
    "pin_text",
    "process_table",
    "read_screen",
    "register",
    "seconds",
    "serves",
    "set_interrupt",
    "socket_path",
    "stamp",
    "this_process",
    "token",
    "with_value",
    "without_comments",
]

_T = TypeVar("_T")
_Path: TypeAlias = str | PathLike[str]
_Pins: TypeAlias = Sequence[Pin]

class _Journal(Protocol):
    def begin(self, jobs: list[Begun]) -> list[int]:
        """Called before the commit. Returns the indices of the jobs to withdraw."""

    def extend(self, jobs: list[Begun]) -> None:
        """Called after the commit, whenever more members are found."""

class _Row(TypedDict):
    id: str
    exported: str | None
    shown: str | None
    connected: bool
    source: str | None
    target: str | None
    places_left: list[str]

class _Plan(TypedDict):
    moves: list[Move]
    stored: list[_Row]
    exited: list[str]
    cleared: list[dict[str, str]]

VERSION: str
MOST_WITNESSES: int
MOST_EARLIER: int
LONG_BURST: int
KEY_VARIABLE: str

def register(cls: type[_T]) -> type[_T]:
    """A decorator for each class whose instances the core builds."""

def own_key(timeout: float) -> str | None:
    """The key of the caller's pane, if there is no doubt which that is."""

def pin_text(pin: Pin) -> str: ...
def pin_place(pin: Pin, default_socket: str) -> str:
    """What a debt is filed under: the same for every pin of one pane and pid."""

def parse_pin(text: str, *, or_id: bool) -> Pin: ...
def socket_path(name: str | None) -> str:
    """Where `tmux -L name`, or plain `tmux`, would look."""

def check_formats(fields: dict[str, str]) -> None: ...
def check_name(what: str, text: str) -> None:
    """Refuse an owner, key or id that is empty or too long."""

def check_reach(*, reap: bool, daemons: bool) -> None:
    """Refuse daemons without a reap."""

def seconds(what: str, value: float | None) -> float:
    """A caller's number of seconds, where `None` is for ever. Refuses one below zero."""

def changes(before: Sequence[Pane], after: Sequence[Pane]) -> list[tuple[Any, Pane, Pane | None]]:
    """The kind, pane and earlier pane of each event between two listings of one server."""

def token(text: bytes) -> str:
    """Write all but letters, digits and `_./%@-` as `+XX`."""

def set_interrupt(check: Callable[[], None] | None) -> None:
    """Have the core's waits on this thread call `check`, which may raise as Ctrl-C does."""

def this_process() -> str:
    """The caller, as a stored process."""

def founder(pin: Pin) -> str | None:
    """The occupant of a full pin, as the list of those that were replaced holds it."""

def is_ok(status: str, reason: str | None, has_survivors: bool) -> bool: ...
def serves(pin: str) -> bool: ...
def has_ended(process: str) -> bool:
    """Whether a stored process is proven to have ended."""

def stamp(path: bytes) -> object | None:
    """Something that the next write to the file is sure to change, if there is such a thing."""

def process_table(whole: bool) -> list[tuple[int, int, int]]:
    """For the benchmark: each pid, parent and start time, or only those that a reap reads."""

@final
class Origin:
    def exported_key(self, pin: Pin) -> str | None: ...
    def pin(self, id: str, pid: int, dead: bool, owner: str | None) -> Pin: ...

@final
class Client:
    def __new__(
        cls,
        *,
        path: _Path | None,
        name: str | None,
        timeout: float,
        transport: str,
        binary: _Path,
        config_file: _Path | None,
    ) -> Self: ...
    @property
    def socket_path(self) -> str: ...
    def prove(self, pin: Pin) -> Proof: ...
    def require_live(
        self, pin: Pin, *, pid: int | None = None, owner: str | None = None
    ) -> Pane: ...
    def require_unmarked(self, pin: Pin) -> Pin:
        """The full pin of a live occupant that nobody is killing."""

    def freeze(self, pin: Pin) -> Pin:
        """The full pin of a pane that is live or dead."""

    def snapshot(self, fields: dict[str, str], no_server_ok: bool) -> Snapshot | None: ...
    def find(
        self,
        *,
        session: str | None,
        window: str | None,
        owner: str | None,
        no_server_ok: bool,
        fields: dict[str, str],
    ) -> list[Pane]: ...
    def whoami(self, *, nearest: bool) -> Pin | None: ...
    def adopt(
        self, *, key: str, variable: str, owner: str | None, program: str | None, witnesses: _Pins
    ) -> Pin | None: ...
    def processes(self, pin: Pin) -> list[Process]: ...
    @property
    def settings(self) -> tuple[str, float, str, str]:
        """The socket's path, the timeout, the transport and the tmux program."""

    def key_of(self, pin: Pin) -> str:
        """The key of an occupant's statuses."""

    def end_commands(self, pin: Pin, pids: Sequence[int], grace: float) -> list[int]:
        """End these members of a live occupant's family, and theirs. Gives those that still run."""

    def members(self, pin: Pin) -> list[str]:
        """The family as stored processes; none on a hidden server."""

    def kill(
        self, job: Job, *, pid: int | None, grace: float, authorize: Callable[..., bool] | None
    ) -> Outcome: ...
    def teardown(
        self, jobs: Sequence[Job], *, grace: float, journal: _Journal | None
    ) -> list[Outcome]: ...
    def exempt(self, targets: _Pins, *, witnesses: _Pins) -> list[bool]:
        """Whether a teardown would refuse each as a witness or as the caller's own pane."""

    def spawn(
        self,
        options: Spawn,
        *,
        store: Callable[[Pin], object] | None,
        parent: Sequence[str] | None,
        warn: Callable[[str], object],
    ) -> Pin:
        """`store` gets the new pin before its program runs. `parent` may run in front of that."""

    def respawn(
        self,
        pin: Pin,
        options: Respawn,
        *,
        store: Callable[[Pin], object] | None,
        parent: Sequence[str] | None,
    ) -> Pin: ...
    def claim(self, pin: Pin, *, owner: str | None, witnesses: _Pins) -> Pin: ...
    def send(self, pin: Pin, text: str, typing: Typing) -> None: ...
    def press(
        self, pin: Pin, keys: Sequence[str], typing: Typing, *, lock: InputLock | None = None
    ) -> None: ...
    def submit(
        self,
        hub: Hub,
        pin: Pin,
        text: str,
        typing: Typing,
        *,
        timeouts: tuple[float, float],
        ready: Callable[[str], object] | None = None,
        style: InputStyle | None = None,
        in_pieces: bool = False,
        lock: InputLock | None = None,
    ) -> Receipt:
        """Give a prompt. `timeouts` are for the whole call, and for the wait for an empty input.

        `ready` searches for the caller's pattern. With a `style`, the text gets only one Enter.
        """

    def capture(
        self, pin: Pin, *, history: int | None, join: bool, escapes: bool, witnesses: _Pins
    ) -> str: ...
    def command(self, pin: Pin, words: Sequence[str], *, witnesses: _Pins) -> str: ...
    def read(self, pin: Pin, *, since: str | None) -> Reading: ...
    def read_many(self, wanted: list[tuple[Pin, str | None]]) -> list[Reading | None]: ...
    def watch(
        self, wakeup: Wakeup, *, refresh: float, fields: dict[str, str], output: bool, agents: bool
    ) -> Watcher: ...
    def diagnose(self) -> Diagnosis: ...

@final
class Snapshot:
    def __len__(self) -> int: ...
    def panes(self) -> list[Pane]: ...
    def pane(self, id: str) -> Pane | None: ...
    def prove(self, pin: Pin) -> Proof: ...
    def terminals(self, exported: str, shown: str, known: Inventory | None) -> Exported: ...

@final
class Wakeup:
    """The one descriptor of a `paneproof.Watcher`. After `close`, it always counts as ready."""

    def __new__(cls) -> Self: ...
    def set(self) -> None: ...
    def clear(self) -> None: ...
    def is_ready(self) -> bool: ...
    def wait(self, timeout: float) -> bool: ...
    def fileno(self) -> int: ...
    def close(self) -> None: ...

@final
class Watcher:
    """One local server. `_watch/source.py` explains the methods."""

    def is_settled(self) -> bool: ...
    def work_in_background(self) -> None: ...
    def catch_up(self) -> None: ...
    def request_listing(self) -> int: ...
    def await_listing(self, number: int) -> None: ...
    def take_events(self, into: list[Event], tmux: object, copies: list[Event] | None) -> None:
        """`copies` gets each event too, and `output` even if only agents needed that."""

    def kept_proofs(self, pins: tuple[object, ...]) -> tuple[Proof, ...] | None: ...
    def prove_many(
        self, pins: tuple[object, ...], parse: Callable[[Any], Pin]
    ) -> tuple[Proof, ...]: ...
    def after_fork(self, wakeup: Wakeup) -> Watcher: ...
    def snapshot(self) -> Snapshot: ...
    def close(self) -> None: ...

@final
class Inventory:
    """What `Snapshot.terminals` keeps from one snapshot to the next."""

    def __new__(cls) -> Self: ...
    @property
    def terminals(self) -> tuple[Terminal, ...]: ...

@final
class Aliases:
    """A follower's terminals. `sync` and `transfer` change them, and spoil them if they raise."""

    def __new__(cls, records: Sequence[_Row]) -> Self: ...
    def is_synced(self, terminals: tuple[Terminal, ...]) -> bool:
        """Whether these equal the last inventory, and `sync` would change nothing."""

    def sync(self, terminals: tuple[Terminal, ...]) -> _Plan: ...
    def transfer(self, terminal: str, key: str) -> _Plan: ...
    def explain(self, terminal: str) -> str: ...

@final
class Hub:
    """Wakes all the waits of one process."""

    def __new__(cls) -> Self: ...

@final
class WakeupPipe:
    """The pipe through which an event loop learns which of its waits have been woken."""

    def __new__(cls) -> Self: ...
    def fileno(self) -> int: ...
    def wake(self) -> None: ...
    def drain(self) -> list[int]: ...

@final
class Observer:
    """Captures one occupant's pane. `subject` is `text`, `output`, `screen` or `exit`."""

    def __new__(
        cls,
        hub: Hub,
        client: Client,
        pin: Pin,
        *,
        subject: str,
        since: str | None,
        wakeup_pipe: WakeupPipe | None,
    ) -> Self: ...
    @property
    def id(self) -> int: ...
    @property
    def has_changed(self) -> bool: ...
    def outage(self) -> Unavailable | None: ...
    def set_filter(self, searches: Sequence[Callable[[str], object]]) -> None:
        """While the pane keeps printing, capture it mostly when one of `searches` has a match."""

    def due_in(self) -> float: ...
    def sleep(self, most: float) -> bool:
        """Sleep until a capture is due. Return false if `most` seconds pass first."""

    def capture(self, left: float, may_share: bool) -> None: ...
    def end(self) -> Gone | None: ...
    def require_live(self) -> None: ...
    def text(self) -> str: ...
    def screen(self) -> str: ...
    def advance(self) -> None:
        """Declare that the text so far has no match, so that later captures can leave it out."""

    def is_lost(self) -> bool: ...
    def mark(self) -> str: ...
    def mark_after(self, later: int) -> str:
        """The mark after the line from whose last letter on the text has `later` line ends."""

    def close(self) -> None: ...

@final
class FileWatch:
    """Says when some files may have changed."""

    def __new__(cls, hub: Hub, wakeup_pipe: WakeupPipe | None) -> Self: ...
    @property
    def id(self) -> int: ...
    def arm(self, paths: Sequence[_Path], terminal: _Path | None = None) -> None:
        """Listen to these files or folders, and for the terminal's closing. Then read them."""

    def due_in(self) -> float: ...
    def sleep(self, most: float) -> bool: ...
    def close(self) -> None: ...

@final
class InputLock:
    """While it is held, only a call that is given it can type into the pane.

    Any thread may use it or close it. With a `patience` of 0, it is tried once without waiting.
    """

    def __new__(cls, client: Client, pin: Pin, patience: float) -> Self: ...
    @property
    def is_held(self) -> bool:
        """False if others kept it for all of `patience`."""

    def close(self) -> None: ...

@final
class InputStyle:
    """How an agent draws its input.

    The input's first row starts with `marker` and a space, or with one of `mode_markers` in a mode
    such as that for shell commands. It stands between the two lowest rules of the character `rule`.
    With no `rule`, it runs from the lowest marker that is not faint to the next blank row.

    Faint text in it is a hint. `hints` gives the start and the end of each, for a screen that has
    no styles. With `always_hints`, an input is empty only if it shows a faint hint. No input counts
    while the screen shows one of `startup_notices`.
    """

    def __new__(
        cls,
        *,
        marker: str,
        mode_markers: str = "",
        rule: str | None = None,
        hints: Sequence[tuple[str, str]] = ...,
        always_hints: bool = False,
        startup_notices: Sequence[str] = ...,
    ) -> Self: ...

def read_screen(
    client: Client, pin: Pin, style: InputStyle
) -> tuple[list[str], tuple[list[str], int, int, bool] | None, str | None]:
    """Return the rows, the menu and the draft of one capture.

    A menu is its labels, the row of the first, the marked number, and whether it has keys.
    """

@final
class RunningCommand:
    """A command that a shell has been given. Its output stands between two marks with its nonce."""

    @staticmethod
    def enter(
        client: Client, pin: Pin, text: bytes, witnesses: _Pins, timeout: float
    ) -> RunningCommand: ...
    @staticmethod
    def find(client: Client, pin: Pin, record: str | None) -> RunningCommand | None:
        """The one with this record, or else the occupant's latest."""

    @property
    def pin(self) -> Pin: ...
    @property
    def record(self) -> str: ...
    @property
    def nonce(self) -> str: ...
    @property
    def mark(self) -> str: ...
    @property
    def shell(self) -> str: ...
    @property
    def ends_pane(self) -> bool:
        """Whether its shell, or the relay before that, is the pane's program."""

    @property
    def file(self) -> Path | None: ...
    def is_being_copied(self) -> bool: ...
    def stop_copying(self) -> None: ...
    def is_abandoned(self, silence: float) -> bool:
        """Whether its shell has ended or is idle again, with or without having given a status."""

@final
class SystemProcess:
    """One process, told from every other that has had its pid. What cannot be read is `None`."""

    @staticmethod
    def at(pid: int) -> SystemProcess | None: ...
    @property
    def pid(self) -> int: ...
    @property
    def start_ticks(self) -> int: ...
    def started_at(self) -> float: ...
    def runs(self) -> bool: ...
    def parent(self) -> SystemProcess | None: ...
    def children(self) -> list[SystemProcess]: ...
    def name(self) -> str: ...
    def argv(self) -> list[str]: ...
    def variable(self, name: str) -> str | None: ...
    def variables(self) -> dict[str, str] | None: ...
    def executable(self) -> Path | None: ...
    def folder(self) -> Path | None: ...
    def standard_input(self) -> Path | None: ...
    def open_files(self) -> list[str]: ...
    def foreground_leader(self) -> SystemProcess | None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...

class Finally:
    """A context manager that calls `_finish(error)` and then `_release()`, which may run twice."""

    def __new__(cls, *_args: object, **_kwargs: object) -> Self: ...
    def __exit__(self, kind: object, error: BaseException | None, trace: object, /) -> None: ...

@final
class TmuxRun:
    """What stands in for one run of the tmux binary."""

    @staticmethod
    def prepare(
        arguments: Sequence[bytes],
        variables: Sequence[bytes] | None,
        folder: str | None,
        programs: Sequence[str] | None,
    ) -> TmuxRun | None:
        """Connect, and send nothing. `None` if it takes the binary.

        With `programs`, the places where the binary would be sought, it must be just like that.
        """

    def start(
        self, input: int | bytes, output: int | None, errors: int | None, are_merged: bool
    ) -> None:
        """Lend the run descriptors until it stops. An output of `None` is kept for `printed`."""

    def start_in_memory(self, input: bytes) -> None: ...
    def awaited_connection(self) -> tuple[int, bool] | None:
        """Return the connection if the run is waiting for it, and whether it waits to write."""

    def advance(self, timeout: float, is_last: bool) -> tuple[bool, int | None]:
        """Return whether the commands may have run, and their status once they have ended.

        `is_last` says that the caller will not ask again.
        """

    def printed(self) -> tuple[bytes, bytes]: ...
    def stop(self) -> None: ...

def peer_of(socket: int) -> tuple[int, int]:
    """The pid and the user at the other end of a Unix socket."""

def end_with_parent() -> None:
    """Have the kernel kill this process when its parent ends, where it can."""

def without_comments(text: str) -> str | None: ...
def with_value(text: str, json: str) -> str | None: ...
