"""Reading a store of schema version 0001 leaves it unchanged, and writing upgrades it."""

import json
import os
import shutil
from pathlib import Path

import pytest

import duelrank
from duelrank.storage import schema

FIXTURE_PATH = Path(__file__).resolve().parents[1] / "data" / "stores" / "0001.db"
SESSIONS = json.loads(FIXTURE_PATH.with_suffix(".json").read_text())
STORE = "duelrank.db"
VERSION_QUERY = f"SELECT version_num FROM {schema.VERSION_TABLE}"


@pytest.fixture(autouse=True)
def _copy_store(_isolate_environment):
    shutil.copyfile(FIXTURE_PATH, STORE)


def audit_and_export_sessions(location):
    """Check each session against its recorded hash and log, and return the exports by name."""
    exports = {}
    for name, expected in SESSIONS.items():
        audit = duelrank.audit(location, name, expect=expected["audit"][0], recompute=False)
        assert audit.problems == []
        exports[name] = json.loads(duelrank.export_log(location, name, format="json"))
        assert [[row["left_item"], row["right_item"]] for row in exports[name]] == [
            row.split()[:2] for row in expected["log"]
        ]
    return exports


@pytest.mark.parametrize("access", ["read_only_file", "read_only_url", "writable"])
def test_audit_and_export_leave_old_store_unmodified(access, sql, monkeypatch):
    location = f"sqlite:///file:{STORE}?mode=ro&uri=true" if access == "read_only_url" else STORE
    if access == "read_only_file":
        Path(STORE).chmod(0o444)
        # Permissions do not apply to root.
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    audit_and_export_sessions(location)
    assert Path(STORE).read_bytes() == FIXTURE_PATH.read_bytes()
    assert sql(VERSION_QUERY) == [("0001",)]


def test_write_upgrades_old_store_and_its_sessions_still_verify(sql):
    expected_exports = audit_and_export_sessions(STORE)
    duelrank.sort(range(4), lambda a, b: a > b, store=STORE, session="new")
    assert sql(VERSION_QUERY) == [(schema.VERSION,)] != [("0001",)]
    assert audit_and_export_sessions(STORE) == expected_exports
    assert duelrank.audit(STORE, "new").verified
