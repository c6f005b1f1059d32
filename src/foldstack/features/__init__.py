"""Steps that make features, and the sets that they form."""
