"""The API as JSON-RPC, for other languages and for the far side of a link."""
