"""Loading pickles that an earlier release wrote, before a class had all its fields."""

from typing import Any

import attrs


class GainsFields:
    """A frozen value whose missing fields take their defaults when it is unpickled."""

    __slots__ = ()

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        for field in attrs.fields(type(self)):  # type: ignore[arg-type]
            object.__setattr__(self, field.name, state.get(field.name, field.default))
