"""Metrics, decisions, and scoring on fixed folds."""
