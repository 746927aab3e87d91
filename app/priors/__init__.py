"""Conversion of the arguments `initial_scores` and `features` to arrays by item."""
