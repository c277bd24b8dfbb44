"""Converting an MCP server's form to questions, and the answers back to the form's content."""

from __future__ import annotations

import math

import msgspec

from paneproof._values.errors import InvalidInput


class _Choice(msgspec.Struct):
    const: str
    title: str


class _Field(msgspec.Struct, rename="camel"):
    type: str = "string"
    title: str | None = None
    description: str | None = None
    enum: list[str] = []
    one_of: list[_Choice] = []
    any_of: list[_Choice] = []
    items: _Field | None = None
    minimum: float | None = None
    maximum: float | None = None

    def choices(self) -> dict[str, object]:
        if self.type == "boolean":
            return {"True": True, "False": False}
        if self.items:
            return self.items.choices()
        titled = {it.title: it.const for it in self.one_of + self.any_of}
        return {**{it: it for it in self.enum}, **titled}

    def value_of(self, name: str, text: str) -> object:
        if choices := self.choices():
            if text not in choices:
                raise InvalidInput(f"{name} takes one of {list(choices)}")
            return choices[text]
        if self.type == "string":
            return text
        low = -math.inf if self.minimum is None else self.minimum
        high = math.inf if self.maximum is None else self.maximum
        try:
            number = int(text) if self.type == "integer" else float(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high or abs(number) == math.inf:
            raise InvalidInput(f"{name} takes a value of the type {self.type}, {low} to {high}")
        return number


class _Form(msgspec.Struct):
    properties: dict[str, _Field]


def questions_in(message: object, schema: object) -> list[dict[str, object]] | None:
    """Return a question for each field, or `None` for a form that only a person can fill in."""
    try:
        fields = msgspec.convert(schema, _Form).properties
    except msgspec.ValidationError:
        return None
    return [
        {
            "question": "\n".join(
                map(str, filter(None, [message, it.title or id, it.description]))
            ),
            "options": [{"label": label} for label in it.choices()],
            "multiSelect": it.type == "array",
        }
        for id, it in fields.items()
    ]


def content_for(schema: object, answers: list[list[str]]) -> dict[str, object]:
    """Return a form's content. Raises `InvalidInput` for an answer that its field cannot take."""
    content: dict[str, object] = {}
    fields = msgspec.convert(schema, _Form).properties
    for (name, field), said in zip(fields.items(), answers, strict=True):
        values = [field.value_of(name, text) for text in said]
        content[name] = values if field.type == "array" else values[0]
    return content
