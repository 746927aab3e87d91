"""The SQL store, its migrations, and the file readers and writers."""
