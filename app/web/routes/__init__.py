"""The HTTP endpoints of a study, with one module for each role."""
