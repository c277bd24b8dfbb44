"""Describing what an agent asks: in columns for a script, and in sentences for a person."""

from __future__ import annotations

import json

import paneproof as pp
from paneproof.cli import output
from paneproof.cli.server import ServerOptions


def cells(request: pp.Request | None) -> tuple[str | None, str | None]:
    """Return a summary that begins with the id for `reply`, and the text of the questions."""
    if request is None:
        return None, None
    subject = request.command or " ".join(request.paths)
    detail = subject if request.kind == "permission" else " / ".join(request.choices)
    summary = " ".join(it for it in (request.id, request.kind, request.tool, detail) if it)
    return summary, " / ".join(question.text for question in request.questions) or None


def describe(
    request: pp.Request, pane_id: str, key: str | None, server: ServerOptions
) -> list[str]:
    """Return lines that say who asks, what exactly it asks, and last of all how to reply."""
    if request.kind == "permission":
        action = f"asks to use {request.tool}" if request.tool else "asks for a permission"
    else:
        action = "asks a question" if request.kind == "question" else "shows a dialog"
    facts = _facts(request)
    if not (request.tool or request.questions):
        facts.append(("To read it", server.command_line("capture", pane_id)))
    reply = server.command_line("reply", pane_id, request.id)
    lines = [f"The agent in {pane_id}{f' ({key})' if key else ''} {action}."]
    for label, text in [*facts, ("To reply", f"{reply} {reply_options(request)}")]:
        # The further lines of a text are indented, so that none can pass for a label.
        first, *further = text.split("\n")
        lines += [f"  {label}: {first}", *(f"  {' ' * len(label)}  {it}" for it in further)]
    return [output.printable(it) for it in lines]


def _facts(request: pp.Request) -> list[tuple[str, str]]:
    """Return a label and a text for each thing that a person should read before replying."""
    facts = [("Command", request.command)] if request.command else []
    facts += [("Directory", request.cwd)] if request.command and request.cwd else []
    facts += [("Writes to", path) for path in request.paths]
    for question in request.questions:
        facts.append(("Question", question.text))
        facts += [("Choices", "\n".join(question.choices))] if question.choices else []
    if not facts:
        for name, value in (request.input or {}).items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            facts.append(("Input", f"{name}: {text}"))
    if request.kind != "permission" and request.choices and not request.questions:
        facts.append(("Choices", "\n".join(request.choices)))
    return facts


def reply_options(request: pp.Request) -> str:
    """Say which options of `reply` answer this request."""
    if request.kind == "permission":
        return "--allow (or --deny)" if request.tool else "--deny"
    if len(request.questions) <= 1 and request.choices:
        return "--choice TEXT"
    return " ".join(["--answer TEXT"] * len(request.questions)) or "--deny"
