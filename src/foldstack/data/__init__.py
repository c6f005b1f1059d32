"""Reading tables, and what is inferred from them: target, folds, submission layout."""
