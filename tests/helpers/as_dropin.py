"""A pytest plugin that gives libtmux's own tests `dropin.Server` wherever they ask for its own."""

import libtmux
import libtmux.pytest_plugin

from paneproof import dropin

for module in libtmux, libtmux.server, libtmux.pytest_plugin:
    module.Server = dropin.Server
