"""Calling an oracle: dispatch, retries, and the runners that drive them."""
