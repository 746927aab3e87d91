"""General utilities with no ranking logic."""
