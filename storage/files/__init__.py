"""File input and output: items, comparison logs and exports."""
