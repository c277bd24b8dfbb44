"""A seeded torture run on a real server, judged by an oracle that does not use paneproof."""
