"""The `paneproof` logger."""

import logging

log = logging.getLogger("paneproof")
log.addHandler(logging.NullHandler())
