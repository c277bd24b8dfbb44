"""An MkDocs hook that fails the build if the reference lacks a public name or method."""

import inspect
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError

import paneproof
from paneproof import aio


def on_post_build(config: MkDocsConfig) -> None:
    """Look for each name's anchor in the pages that were built."""
    pages = Path(config.site_dir, "reference/api").glob("*.html")
    html = "".join(page.read_text("utf-8") for page in pages)
    names = []
    for module in paneproof, aio:
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            members = vars(value) if inspect.isclass(value) else ()
            names += [path, *(f"{path}.{it}" for it in members if not it.startswith("_"))]
    if missing := [name for name in names if f'id="{name}"' not in html]:
        raise PluginError(f"The reference in docs/reference/api lacks {', '.join(missing)}.")
