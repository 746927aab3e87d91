"""The vocabulary that every other part shares. No I/O."""
