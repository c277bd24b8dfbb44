"""libtmux's server, with no fork for a command or a listing."""

from __future__ import annotations

from typing import Any

import libtmux

from paneproof._dropin.patching import install


class Server(libtmux.Server):
    """libtmux starts its listings outside this class, so making one calls `install`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        install()
        super().__init__(*args, **options)
