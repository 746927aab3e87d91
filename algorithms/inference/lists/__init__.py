"""Inference from answers that order several items."""
