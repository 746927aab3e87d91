"""Questions on any number of items and a context, prior knowledge, and a leg's model and changes.

It adds only nullable columns and new tables, so existing digests stay valid.
"""

from alembic import op
from sqlalchemy import Column, Integer, Text

from duelrank.storage.migrations.versions.v0001_first_schema import create_session_table

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("legs", Column("method", Text))
    op.add_column("legs", Column("method_options", Text))
    op.add_column("legs", Column("max_rounds", Integer))
    op.add_column("legs", Column("fingerprint", Text))
    op.add_column("legs", Column("edited_hashes", Text))
    op.add_column("questions", Column("item_ids", Text))
    op.add_column("questions", Column("context_id", Integer))
    op.add_column("answers", Column("item_ids", Text))
    op.add_column("answers", Column("ranks", Text))
    op.add_column("answers", Column("context_id", Integer))
    op.add_column("results", Column("warning_codes", Text))
    create_session_table(
        "contexts",
        Column("label", Text, nullable=False),
        Column("content_hash", Text),
    )
    create_session_table(
        "responses",
        Column("leg", Integer, nullable=False),
        Column("item_id", Integer, nullable=False),
        Column("context_id", Integer, nullable=False),
        Column("content_hash", Text),
        Column("covariates", Text),
    )
    create_session_table(
        "arrays",
        Column("leg", Integer, nullable=False),
        Column("name", Text, nullable=False),
        Column("first_item_id", Integer, nullable=False),
        Column("width", Integer, nullable=False),
        Column("data", Text, nullable=False),
    )
