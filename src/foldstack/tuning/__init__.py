"""Optuna studies over a run's parameters."""
