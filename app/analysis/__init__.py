"""Audits, backtests and benchmarks: analyses of comparison logs and strategies."""
