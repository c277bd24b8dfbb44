"""Start, watch, drive and kill programs in tmux panes, without ever acting on the wrong one.

Begin with `Tmux`, or with `Agent` for Claude Code and Codex. `paneproof.aio` has the same API for
asyncio. Nothing is loaded until a name is first used, so importing the package is quick.

The drop-in imports this module before pytest can, so pytest is told not to try: PYTEST_DONT_REWRITE
"""

import sys

from paneproof import _moved

sys.meta_path.append(_moved.OldModules())

TYPE_CHECKING = False
if TYPE_CHECKING:
    from paneproof._api.agent import Agent as Agent
    from paneproof._exports import *  # noqa: F403
    from paneproof._exports import __all__ as __all__
    from paneproof._exports import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        if name in ("aio", "capi", "cli", "dropin", "testing"):
            __import__(module := f"{__name__}.{name}")
            return sys.modules[module]
        if name == "Agent":
            # This class takes a third of the time that the package needs to load.
            from paneproof._api.agent import Agent

            globals()[name] = Agent
        elif name in ("__all__", "__version__") or not name.startswith("_"):
            from paneproof import _exports

            names = {*_exports.__all__, "__all__", "__version__"} & vars(_exports).keys()
            globals().update({it: getattr(_exports, it) for it in names})
        if name not in globals():
            raise AttributeError(f"module 'paneproof' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *globals()]
