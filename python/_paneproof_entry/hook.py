"""`paneproof-hook`, which an agent runs at every tool call."""

import sys
from importlib.machinery import PathFinder


def main() -> int:
    """Run the hook with a package that has its modules, but has not imported them."""
    spec = PathFinder.find_spec("paneproof")
    assert spec is not None
    package = sys.modules["paneproof"] = type(sys)("paneproof")
    package.__spec__, package.__path__ = spec, spec.submodule_search_locations or []
    from paneproof._hooks import hook

    return hook.main()


if __name__ == "__main__":
    sys.exit(main())
