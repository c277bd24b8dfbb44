"""A Griffe extension that shows the API as its callers see it, and not as the source spells it."""

import re
from typing import Any

import griffe

EXAMPLE = re.compile(r"(?m)^>>> .*(?:\n.+)*")
ATTRIBUTES = re.compile(r"(?m)^Attributes:(?:\n +.+)+")


class PublicView(griffe.Extension):
    """Adjusts each object as Griffe reads it from the source."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        """Mark a docstring's examples as code."""
        if obj.docstring:
            obj.docstring.value = EXAMPLE.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)

    def on_class_members(self, *, cls: griffe.Class, **_: Any) -> None:
        """Hide private bases and errors' constructors, and give each field its own heading."""
        if cls.module.name == "errors":
            cls.members.pop("__init__", None)
        cls.bases = [
            base
            for base in cls.bases
            if str(base) == "Error" or not base.canonical_path.startswith("paneproof.")
        ]
        if cls.docstring is None:
            return
        for section in cls.docstring.parse("google", warnings=False):
            for field in section.value if section.kind == "attributes" else ():
                if field.name not in cls.members:
                    cls.set_member(field.name, griffe.Attribute(field.name))
                cls[field.name].docstring = griffe.Docstring(field.description)
        cls.docstring.value = ATTRIBUTES.sub("", cls.docstring.value)

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        """Hide private parameters."""
        for name in [it.name for it in func.parameters if it.name.startswith("_")]:
            del func.parameters[name]

    def on_attribute_instance(self, *, attr: griffe.Attribute, **_: Any) -> None:
        """Show a field's default, and not the call of attrs that declares it."""
        if isinstance(attr.value, griffe.ExprCall) and str(attr.value.function) == "attrs.field":
            keywords = (it for it in attr.value.arguments if it.name == "default")
            attr.value = next((it.value for it in keywords), None)
        elif "class-attribute" not in attr.labels and "instance-attribute" in attr.labels:
            attr.value = None
        attr.labels &= {"property"}
