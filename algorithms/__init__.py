"""Strategies choose the pairs; models turn answers into ranks. No I/O."""
