"""Logs from files, through a plugin's reader where one claims the file's suffix."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

lazy import polars as pl

from duelrank.core.comparisons import Comparisons
from duelrank.core.errors import InputError
from duelrank.plugins.registry import get_registry
from duelrank.storage.files.comparisons.reader import read_log, read_logs
from duelrank.storage.files.source import expand_path


def read_files(
    sources: Sequence[Any],
    columns: Mapping[str, str],
    whole: bool = False,
    extra_columns: Sequence[str] = (),
) -> Comparisons:
    """Pass the arguments to `read_logs`, after any plugin reader has run."""
    return read_logs(
        [_convert_to_table(source) for source in sources], columns, whole, extra_columns
    )


def _convert_to_table(source: Any) -> Any:
    if not isinstance(source, str | os.PathLike):
        return source
    path = expand_path(source)
    offer = get_registry().components["reader"].get(path.suffix.lower())
    if offer is None or offer.load_factory() is read_log:
        return source
    try:
        rows = offer.load_factory()(path)
        if hasattr(type(rows), "columns"):
            return rows
        # As text, so that labels of mixed types stay as they were given.
        cells = [
            {name: None if cell is None else str(cell) for name, cell in row.items()}
            for row in rows
        ]
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"The plugin {offer.plugin} could not read {source}: {error!r}") from error
    if not cells:
        raise InputError(f"{source} has no comparisons.")
    return pl.DataFrame(cells, infer_schema_length=None)
