"""Comparing proofs."""


def facts(proof):
    """All that two ways of proving one pin must agree on."""
    pane = getattr(proof, "pane", None)
    return proof.status, proof.reason, pane and (pane.pid, pane.owner, pane.dead)
