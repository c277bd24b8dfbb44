"""Judges prompts, waits and reads from the log alone, by the lines that each talker received."""

from collections import defaultdict

from torture.arena import SLACK

FAULTS = (
    "prompts lost in silence",
    "prompts doubled",
    "questions answered",
    "prompts to a stranger",
    "false or missed answers",
    "lines skipped in silence",
)


def judge(records, stops):
    """Yield each fault with its evidence. `stops` has the record of each server's end."""
    hearers, silenced, floods = defaultdict(list), {}, defaultdict(list)
    for record in records:
        if record["kind"] == "heard":
            for word in record["text"].split():
                hearers[word].append(record)
            floods[tuple(record["at"])] += [record["line"]] * ("!" in record["text"])
        elif record["kind"] == "answered":
            yield "questions answered", record
        elif record["kind"] == "silenced":
            silenced[tuple(record["who"])] = record

    for record in (it for it in records if it["kind"] in ("prompting", "prompt", "wait", "read")):
        kind, (epoch, *at), status = record["kind"], record["who"], record.get("status")
        heard = hearers[record.get("word")]
        ours = [it for it in heard if it["at"] == at]
        # A talker that is ended as it takes a prompt may not get to log it, or to answer.
        end = silenced.get(tuple(record["who"]), stops[epoch])
        was_cut_off = end["start"] < record["end"] + SLACK
        if kind == "prompting" and len(ours) < len(heard):
            yield "prompts to a stranger", record, heard
        if (kind == "prompting" and len(heard) > 1) or (status == "refused" and heard):
            yield "prompts doubled", record, heard
        if status == "submitted" and not (heard or was_cut_off):
            yield "prompts lost in silence", record
        if status == "found" and not ours:
            yield "false or missed answers", record
        if status == "wait_timeout" and ours and not was_cut_off:
            later = range(ours[0]["line"] + 1, record["line"])
            if not any(line in later for line in floods[tuple(at)]):
                yield "false or missed answers", record
        if kind == "read" and not is_whole(record, at[1]):
            yield "lines skipped in silence", record


def is_whole(read, pid):
    """Whether a read continues from the previous one without a gap, or admits a loss."""
    if read["lost"] or read["after"] is None:
        return True
    return read["lines"] == [[pid, read["after"] + n + 1] for n in range(len(read["lines"]))]
