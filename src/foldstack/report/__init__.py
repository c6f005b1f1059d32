"""The board, checks of the data, and the HTML report."""
