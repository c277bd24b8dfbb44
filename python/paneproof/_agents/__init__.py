"""Agents, as their own records show them. All of this runs where tmux is."""
