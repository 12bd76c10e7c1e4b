"""Runs a job on a Ray cluster."""
