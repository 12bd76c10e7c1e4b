"""Checks and times Skerry on a GPU, from a bundle that needs only Python and PyTorch there.

`bundle` packs it, `__main__` is what runs on that machine, and `tables` shows the results.
"""
