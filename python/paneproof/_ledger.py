"""The name under which pickles of release 0.1 look for `_stores.ledger`."""

import sys

from paneproof._stores import ledger

sys.modules[__name__] = ledger
