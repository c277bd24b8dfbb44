"""The name under which pickles of release 0.1 look for `_stores.follower`."""

import sys

from paneproof._stores import follower

sys.modules[__name__] = follower
