"""Holds the programs for aarch64 and x86_64 boards, which the `skerry` program finds here."""
