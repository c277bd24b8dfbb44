"""Checks each answer of a sync loop against the log of the process that changed the server."""

from churn import proof_of
from timing import check

VIEW_DELAY = 1.25
"""Seconds by which events and keys may lag: one refresh, and one second for a busy machine."""


class Beliefs:
    """Turns a loop's answers into facts about the server, in the form that `churn` describes."""

    def __init__(self, pinned):
        self.names = [proof_of(pane) for pane in pinned]
        self.pids, self.places = {}, {}

    def after(self, answer):
        """Take the answer of the next tick, and return the facts."""
        events, terminals, moves, proofs = answer
        for event in events:
            check(event.pane is not None, f"a sync gave {event}")
            if event.kind == "exited":
                check(self.pids.pop(event.pane.id, None), f"a sync repeated {event}")
            else:
                is_known = event.pane.id in self.pids
                check(event.kind != "appeared" or not is_known, f"a sync repeated {event}")
                self.pids[event.pane.id] = event.pane.pid
        self.places |= {move.terminal: move.target for move in moves}
        keys = {
            it.exported: self.places.get(it.id) or it.exported
            for it in terminals
            if it.connected and it.exported
        }
        statuses = (getattr(proof, "status", proof) for proof in proofs)
        return self.pids | keys | dict(zip(self.names, statuses, strict=True))


class Audit:
    """Fails if an answer is wrong, and records the longest time by which an answer lagged."""

    def __init__(self, name, beliefs, facts, log, proof_delay):
        self.name, self.beliefs, self.facts, self.log = name, beliefs, dict(facts), log
        self.allowed = {"proof": proof_delay, "view": VIEW_DELAY}
        self.behind = {"proof": 0.0, "view": 0.0}
        self.pending = list(log)

    def excuse(self, seconds):
        """Allow events and keys more time, because the loop was not running for `seconds`."""
        self.allowed["view"] += seconds

    def is_up_to_date(self, start, end, answer):
        """Judge the next tick, and return whether it shows every change in the log."""
        while self.pending and self.pending[0]["done"] <= start:
            self.facts |= {name: it[-1] for name, it in self.pending.pop(0)["values"].items()}
            self.facts = {name: it for name, it in self.facts.items() if it is not None}
        believed = self.beliefs.after(answer)
        differing = {name for name, _ in believed.items() ^ self.facts.items()}
        for name in differing:
            kind, value = "proof" if name in self.beliefs.names else "view", believed.get(name)
            lags = [
                start - change["done"]
                for change in self.log
                if change["begun"] <= end and value in change["values"].get(name, ())
            ]
            wrong = f"{self.name} gave {value!r} for {name}, and not {self.facts.get(name)!r}"
            check(lags, wrong)
            check(min(lags) <= self.allowed[kind], f"{wrong}, {min(lags):.3f} s after the change")
            self.behind[kind] = max(self.behind[kind], min(lags))
        return not differing and not self.pending
