"""The built-in strategies, which select the pairs to compare."""
