import importlib.util
import sys
from pathlib import Path

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

SOURCE = """
from duelrank.core.utils.jit import jit_compile

@jit_compile
def increment(value):
    return value + 1
"""


@pytest.fixture
def load_function(tmp_path, monkeypatch):
    """Return a function that imports `increment` again, as a new process would."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "kernel.py").write_text(SOURCE)

    def load():
        spec = importlib.util.spec_from_file_location("kernel", tmp_path / "kernel.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "kernel", module)
        spec.loader.exec_module(module)
        return module.increment

    return load


@pytest.mark.parametrize("suffix", ["nbi", "nbc"], ids=["index", "data"])
@pytest.mark.parametrize(
    "corrupt",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: bytes(len(data))],
    ids=["empty", "truncated", "zeroed"],
)
def test_corrupt_cache_file_is_rebuilt(load_function, suffix, corrupt):
    load_function()(1)
    [file] = Path("cache").rglob(f"*.{suffix}")
    file.write_bytes(corrupt(file.read_bytes()))
    for expected_hit_count in (0, 1):
        increment = load_function()
        assert increment(1) == 2
        assert increment.stats.cache_hits.total() == expected_hit_count


def test_unwritable_cache_is_ignored(load_function, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "save", raise_disk_full)
    assert load_function()(1) == 2
