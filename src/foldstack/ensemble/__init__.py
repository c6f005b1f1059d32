"""Blenders, cross-fitting, and the graph of runs."""
