"""Fold tasks, their scheduler, and the workers that run them."""
