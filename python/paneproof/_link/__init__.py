"""`paneproof serve`, and the client that reaches it through a command such as ssh."""
