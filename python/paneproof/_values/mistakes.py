"""The error messages for an argument of the wrong type."""


def class_name(kind: type) -> str:
    """Return a class's name. paneproof's classes get their full names, to tell `aio`'s apart."""
    if not kind.__module__.startswith("paneproof."):
        return kind.__name__
    return f"paneproof.{'aio.' * (kind.__module__ == 'paneproof.aio')}{kind.__name__}"


def wrong_type(subject: str, expected: str, value: object, advice: str = "") -> TypeError:
    """Return the error for an argument that is not what was `expected`."""
    # A container is never shown, since it may hold secrets, as `env` does.
    given = f"a {class_name(type(value))}"
    if isinstance(value, str | bytes):
        given = f"{'the string ' * isinstance(value, str)}{value[:40]!r}{'...' * (len(value) > 40)}"
    elif value is None or isinstance(value, int | float):
        given = repr(value)
    elif isinstance(value, type):
        given = f"the class {value.__name__} itself"
    elif hasattr(value, "__await__"):
        advice = "Did you forget to await it?"
    elif type(value).__module__ == "paneproof.aio" and hasattr(value, "blocking"):
        advice = "For a blocking call, pass its .blocking attribute."
    return TypeError(f"{subject} must be {expected}, not {given}. {advice}".rstrip())
