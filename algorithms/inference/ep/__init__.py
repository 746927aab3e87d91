"""Incremental Bradley-Terry with a noise model, by expectation propagation."""
