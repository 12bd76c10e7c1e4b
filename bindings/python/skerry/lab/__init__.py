"""Skerry's commands as jobs: queued, run here, on a board or on a cluster, and kept on record."""

from skerry.lab._lab import Lab
from skerry.lab.queue._records import Job

__all__ = ["Job", "Lab"]
