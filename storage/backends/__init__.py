"""The SQLite and PostgreSQL implementations of `base.Backend`."""
