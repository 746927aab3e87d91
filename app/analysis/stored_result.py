"""A session's result, read from the store without its oracle or its items."""

import os
from typing import Any

import attrs

from duelrank.core.errors import InputError
from duelrank.core.result import Result
from duelrank.core.warnings import CodedWarning, WarningCode
from duelrank.sources import LoadedSource
from duelrank.storage.store import Store
from duelrank.storage.transfers import IMPORT
lazy from duelrank.api import rank
lazy from duelrank.session.results import build_result


def load_result(store: str | os.PathLike[str], session: str | None = None) -> Result:
    """Return the result of a stored session. No judge is called, and nothing is written.

    Its items are their labels, as the store holds no content. If the session has not finished, the
    result ranks the answers so far, and has a warning that says so.

    Args:
        store: A SQLAlchemy URL, or the path of a SQLite file. It may be read-only.
        session: The name of the session. It may be None if the store has only one.
    """
    with Store(store) as open_store, open_store.database.transaction():
        source = LoadedSource.from_session(open_store, open_store.get_session(session))
    return load_or_compute_result(source)


def get_stored_result(source: LoadedSource) -> Result | None:
    """Return the result that the session `source` stored, unless its log has changed since."""
    history = source.history
    if history is None or (conclusion := history.get_current_result(len(source.log))) is None:
        return None
    return build_result(conclusion, source.log, history, history.compute_spend(), source.name)


def load_or_compute_result(
    source: LoadedSource, k: int | None = None, method: str | None = None, **breakdowns: Any
) -> Result:
    """Return `source`'s stored result if it is current and matches `k` and `method`, or rank it.

    `breakdowns` are `covariates`, `by` and `reference`, for `rank`. With any, it is ranked again.
    """
    breakdowns = {name: value for name, value in breakdowns.items() if value not in (None, {})}
    history, log, k = source.history, source.log, source.resolve_k(k)
    if history is None:
        return rank(log, method=method or source.default_method, k=k, **breakdowns)
    stored, plan = get_stored_result(source), history.legs[-1].plan
    if stored is not None and method is None and k == stored.k and not breakdowns:
        return stored
    if not len(log.votes()):
        raise InputError(f"Session {source.name!r} has no result, and no comparisons to rank.")
    options = {} if method else plan.method_options or {}
    options = {**options, **breakdowns}
    if log.is_study:  # the organiser's page samples its intervals with this seed
        options["seed"] = plan.seed
    result = rank(log, method=method or plan.method or source.default_method, k=k, **options)
    warnings, spend = list(result.warnings), history.compute_spend()
    if stored is None and plan.strategy != IMPORT:
        message = "The session has not finished. This ranks its answers so far."
        warnings.insert(0, CodedWarning(WarningCode.UNFINISHED, message))
    return attrs.evolve(
        result,
        session=source.name,
        cost=spend.cost,
        comparisons=spend.comparisons if spend.reused else result.comparisons,
        reused=spend.reused,
        warnings=warnings,
        rounds=[round_ for round_ in history.rounds if round_.leg == len(history.legs) - 1],
    )
