"""Commands: they parse, call the Python API, and print."""
