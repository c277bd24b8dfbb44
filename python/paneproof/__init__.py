"""Prove what a tmux pane id means now, and act only if that still holds.

`_exports` is the table of contents of the API, and the manual is in `docs`. Nothing is loaded until
a name is used, so that the drop-in and the hook start quickly.

The drop-in imports this module before pytest can, so pytest is told not to try: PYTEST_DONT_REWRITE
"""

import sys

from paneproof import _moved

sys.meta_path.append(_moved.OldModules())

TYPE_CHECKING = False
if TYPE_CHECKING:
    from paneproof._exports import *  # noqa: F403
    from paneproof._exports import __all__ as __all__
    from paneproof._exports import __version__ as __version__
else:

    def __getattr__(name: str) -> object:
        # `from paneproof import dropin` asks here before it looks for a module.
        is_module = name in ("aio", "capi", "cli", "dropin", "testing")
        if not is_module and (name in ("__all__", "__version__") or not name.startswith("_")):
            from paneproof import _exports

            names = *_exports.__all__, "__all__", "__version__"
            globals().update({it: getattr(_exports, it) for it in names})
        if name not in globals():
            raise AttributeError(f"module 'paneproof' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *globals()]
