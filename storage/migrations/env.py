"""Alembic's environment script. It uses the connection that `upgrade_schema` receives."""

from alembic import context

from duelrank.storage.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
