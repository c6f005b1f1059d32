"""A portfolio of recipes, trained within a time budget."""
