"""A session: its configuration, log, controller and result."""
