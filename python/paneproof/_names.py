"""The name under which pickles of release 0.1 look for `_stores.names`."""

import sys

from paneproof._stores import names

sys.modules[__name__] = names
