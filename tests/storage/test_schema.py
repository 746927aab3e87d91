import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import duelrank
from duelrank.storage import schema
from duelrank.storage.migrations import upgrade_schema
from duelrank.storage.store import Store


@pytest.fixture(params=["created", "migrated"])
def _create_store(request, monkeypatch, store):
    if request.param == "migrated":
        monkeypatch.setattr(schema, "create_schema", upgrade_schema)
    with Store(store, create=True):
        pass


@pytest.mark.usefixtures("_create_store")
def test_store_has_declared_schema(store):
    with Store(store) as open_store, open_store.database.transaction() as connection:
        options = {"version_table": schema.VERSION_TABLE}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.VERSION


def test_newer_schema_version_is_rejected(stored_result, store, sql):
    sql("UPDATE duelrank_version SET version_num = '9999'")
    with pytest.raises(duelrank.StoreError, match="newer release"):
        duelrank.audit(store)


@pytest.mark.usefixtures("_create_store")
def test_store_has_declared_view(store):
    with Store(store) as open_store:
        assert open_store.database.has_view("comparisons", schema.COMPARISONS_QUERY)
