"""Parsers that turn each file format into a `Table` of text."""
