"""Entry points that must start without loading the `paneproof` package."""
