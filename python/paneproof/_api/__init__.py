"""The public objects, and the workflows that join a backend to a store."""
