"""Distributions over permutations, whose cost is the number of votes that they contradict."""
