"""Reranking the documents of one query, or of many under one cap."""
