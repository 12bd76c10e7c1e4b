"""Interfaces of other tools, so that their users' scripts run on Skerry."""
