from asyncio import create_subprocess_exec as create_subprocess_exec
from subprocess import *  # noqa: F403

from paneproof._dropin.patching import install as install
from paneproof._dropin.patching import uninstall as uninstall
