"""Sweeps: many jobs from one file, and their results side by side."""
