"""Skerry against other engines on whole models. Run it with `./dev bench`."""


class BenchError(Exception):
    """A failure whose message tells the user all that they need."""
