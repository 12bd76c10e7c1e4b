"""Whole tasks, against the scripts that a user would write with the peers."""
