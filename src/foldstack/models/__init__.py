"""The registry, and one wrapper for each kind of model."""
