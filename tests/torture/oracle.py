"""Judges a run from its log alone. Nothing here uses paneproof.

An occupant is `(epoch, pane, pid)`. The vandal logs each occupant that it makes, tags or ends, as
tmux reported it in the same request, and audits log which occupants are there. So any other death
was caused by a client. A client logs an *aim* before anything that may kill an occupant, and the
occupants log each SIGTERM that they get.

Each record has the two times between which it happened. If those leave the order of two records
open, the oracle assumes the order in which the client was right.
"""

import math
from collections import Counter, defaultdict

from torture import talk_oracle
from torture.arena import KEEPERS, SLACK

FAULTS = (
    "wrong kills",
    "wrong signals",
    "shared daemons lost",
    "false gone",
    "false ok",
    "abandoned kills",
    "other false verdicts",
    "lost debts",
    "leaked panes",
    "late calls",
    "server crashes",
    *talk_oracle.FAULTS,
)


class Occupant:
    def __init__(self):
        self.made = None
        self.ended = None  # The record of its end, if the vandal ended it.
        self.tags, self.aims, self.kills, self.signals = [], [], [], []
        self.claims = {}  # By new owner. An unanswered claim may take effect at any time.
        self.seen = -math.inf  # The occupant was still there at this time.
        self.recorded = math.inf

    def owners(self, start, end):
        """Return every owner that the occupant may have had between two times."""
        first = {"owner": self.made.get("first_owner"), "start": -math.inf, "end": -math.inf}
        sure = [*self.tags, *(it for it in self.claims.values() if it["kind"] == "claimed")]

        def is_ruled_out(claim):
            """Whether another owner came for good, so that this claim can no longer succeed."""
            returns = [it["end"] for it in sure if it["owner"] == claim["was"]]
            since = max([claim["start"], *returns])
            return any(since < later["start"] and later["end"] < start for later in sure)

        unanswered = (it for it in self.claims.values() if it["kind"] == "claiming")
        unsure = [it | {"end": math.inf} for it in unanswered if not is_ruled_out(it)]
        return {
            tag["owner"]
            for tag in (first, *sure, *unsure)
            if tag["start"] <= end
            and not any(tag["end"] < later["start"] and later["end"] < start for later in sure)
        }

    def has_lost_to_a_claim(self, aim):
        """Whether a claim beat this kill. Both may succeed only if the killer died in between."""
        return any(
            claim["kind"] == "claimed"
            and claim["was"] == aim["owner"]
            and not any(
                aim["start"] < death["end"] and death["start"] < claim["end"]
                for death in aim["deaths"]
            )
            for claim in self.claims.values()
        )

    def is_rightly_ended_by(self, aim):
        if aim["owner"] == "any":
            return aim["until"] >= self.seen
        if aim["reap"]:  # Setting the tag by hand does not stop a reap that is committed.
            had_owner = aim["owner"] in self.owners(aim["start"], aim["until"])
            return had_owner and not self.has_lost_to_a_claim(aim)
        return aim["until"] >= self.seen and aim["owner"] in self.owners(math.inf, math.inf)

    def is_rightly_signalled(self, signal):
        """Whether an aim justifies the signal. Once the pane has gone, any reap's aim does."""
        aims = [aim for aim in self.aims if aim["line"] < signal["line"]]
        has_left = self.ended or any(
            not aim["reap"] and self.is_rightly_ended_by(aim) for aim in aims
        )
        return any(aim["reap"] and (has_left or self.is_rightly_ended_by(aim)) for aim in aims)

    def was_first_ended_by(self, kill, stop):
        """Whether only `kill` can have ended the occupant: no other kill, vandal or server `stop`.

        A child that was orphaned before a kill's first signal is a full daemon. Nothing ties it to
        its pane any more, so the kill is not expected to find it.
        """
        return len(self.aims) == 1 and not self.ended and kill["end"] < stop["start"]

    def was_abandoned_by(self, kill):
        """Whether `kill` sent SIGTERM, was interrupted, and then left a process running."""
        aims = [aim for aim in self.aims if aim["line"] < kill["line"] and aim["reap"]]
        has_term = any(signal["line"] < kill["line"] for signal in self.signals)
        return kill.get("reason") == "interrupted" and kill["left"] and has_term and len(aims) == 1


def judge(records):
    occupants, counts = defaultdict(Occupant), Counter(dict.fromkeys(FAULTS, 0))
    stops, client_ends, open_aims, audits, evidence = {}, defaultdict(list), {}, [], []

    def fault(kind, *details):
        counts[kind] += 1
        evidence.append((kind, *details))

    by_pid, any_death = {}, []
    for line, record in enumerate(records):
        record["line"] = line
        kind = record["kind"]
        occupant = occupants[tuple(record["who"])] if "who" in record else None
        if occupant is not None:
            # In a long run, a pane id and a pid come round again on a later server.
            by_pid[tuple(record["who"][1:])] = tuple(record["who"])
        counts[kind] += 1
        match kind:
            case "born":
                occupant.made = record
            case "spawned":
                occupant.made, occupant.recorded = record | {"first_owner": "ours"}, record["end"]
            case "ended":
                occupant.ended = record
            case "tagged":
                occupant.tags.append(record)
                occupant.seen = max(occupant.seen, record["start"])
            case "aim":
                occupant.aims.append(record)
                # A debt is collected by whichever client replays it.
                record["deaths"] = client_ends[record["client"]] if record["client"] else any_death
                record["until"], open_aims[record["client"]] = math.inf, record
            case "kill":
                occupant.kills.append(record)
                if record["status"] != "unknown":
                    open_aims[record["client"]]["until"] = record["end"]
            case "claiming" | "claimed":
                occupant.claims[record["owner"]] = record
            case "claim refused":
                del occupant.claims[record["owner"]]
            case "signal" if tuple(record["at"]) in by_pid:
                occupants[by_pid[tuple(record["at"])]].signals.append(record)
            case "signal":
                fault("wrong signals", record)
            case "daemon lost":
                fault("shared daemons lost", record)
            case "recorded":
                occupant.recorded = min(occupant.recorded, record["end"])
            case "client killed" | "link cut":
                client_ends[record["client"]].append(record)
                any_death.append(record)
            case "audit":
                audits.append(record)
            case "stop":
                stops[record["epoch"]] = record
            case "call" if record["end"] - record["start"] > record["allowed"] + SLACK:
                fault("late calls", record)
            case "crash":
                fault("server crashes", record)
            case "leak":
                fault("leaked panes", record)

    for found in talk_oracle.judge(records, stops):
        fault(*found)
    counts["submitted"] = sum(it.get("status") == "submitted" for it in records)

    # A server that crashed may have had no audit.
    last_audits = {audit["epoch"]: audit["start"] for audit in audits}
    for audit in audits:
        for pane, (pid, is_spawned) in audit["panes"].items():
            occupant = occupants[audit["epoch"], pane, pid]
            occupant.seen = max(occupant.seen, audit["start"])
            if [pane, pid] not in audit["debts"] and (
                is_spawned or occupant.recorded < audit["start"]
            ):
                fault("lost debts", pane, pid, audit["start"])
        for pane in set(KEEPERS) - set(audit["panes"]):
            fault("wrong kills", pane, audit["start"])

    # The times between which each occupant must have left its pane.
    spans = {}
    for who, it in occupants.items():
        if it.made is None:
            continue
        for signal in it.signals:
            if not it.is_rightly_signalled(signal):
                fault("wrong signals", who, it.aims, it.claims)
        stop, last_audit = stops[who[0]], last_audits.get(who[0], -math.inf)
        for kill in it.kills:
            counts["interrupted kills"] += kill.get("reason") == "interrupted"
            counts["reaping kills"] += kill["reap"]
            if kill.get("ok") and kill["left"]:
                fault("false ok", kill)
            if kill.get("scattered") and it.was_first_ended_by(kill, stop):
                fault("false ok", kill)
            elif kill.get("scattered"):
                counts["excused orphans"] += 1
            if it.was_abandoned_by(kill):
                fault("abandoned kills", kill)
        aims = [aim for aim in it.aims if it.is_rightly_ended_by(aim)]
        causes = [aim["start"] for aim in aims if aim["reap"]]
        if it.made["kind"] == "spawned":  # Its debt falls due when its spawner is killed.
            causes += [
                death["start"]
                for death in client_ends[it.made["client"]]
                if death["kind"] == "client killed" and death["end"] > it.made["start"]
            ]
        if it.ended:
            causes.append(it.ended["start"])
        else:
            causes += [max(aim["start"], it.seen) for aim in aims]
            has_died = it.seen < last_audit and it.made["end"] < last_audit
            counts["deaths by clients"] += has_died
            if has_died and not causes:
                fault("wrong kills", who, it.aims)
                continue
        done = [kill["end"] for kill in it.kills if kill["status"] == "killed"]
        spans[who] = min([stop["start"], *causes]), min([(it.ended or stop)["end"], *done])

    for record in records:
        if record["kind"] not in ("proof", "kill") or (who := tuple(record["who"])) not in spans:
            continue
        it, (earliest, latest) = occupants[who], spans[who]
        start, end, status = record["start"], record["end"], record["status"]
        owners = it.owners(start, end)
        if len(owners) > 1:
            counts["excused owners"] += 1
        if status in ("gone", "already_gone") and end < earliest:
            fault("false gone", record)
        elif (
            (status == "live" and (start > latest or record["owner"] not in owners))
            or (record.get("reason") == "identity_changed" and end < earliest)
            or (record.get("reason") == "owner_changed" and owners == {record["owner"]})
            or (status == "killed" and it.seen > end)
        ):
            fault("other false verdicts", record)
        if record["kind"] == "kill":
            deeds = [*it.tags, *it.claims.values(), *filter(None, [it.ended])]
            counts["contested kills"] += any(
                d["start"] <= end and d["end"] >= record["since"] for d in deeds
            )
    return counts, evidence
