"""Rank things, or find the best k, from noisy comparisons that cost something.

Names are imported when first used, so that `import duelrank` and `duelrank --help` stay quick.
"""

from duelrank.core import release
lazy from duelrank.algorithms.strategies.base import RoundBased, Verdicts
lazy from duelrank.analysis.audit import audit
lazy from duelrank.analysis.backtest import what_if
lazy from duelrank.analysis.comparison import compare_rankings
lazy from duelrank.analysis.convergence import how_it_settled
lazy from duelrank.analysis.store_audit import audit_store
lazy from duelrank.analysis.stored_result import load_result
lazy from duelrank.analysis.suggestions import suggest
lazy from duelrank.api import rank, sort, sort_async, top_k, top_k_async
lazy from duelrank.core.answers import Answers
lazy from duelrank.core.approximation import ApproximationSet
lazy from duelrank.core.budget import StopReason
lazy from duelrank.core.comparisons import Comparisons
lazy from duelrank.core.errors import (
    DuelrankError,
    InputError,
    Interrupted,
    OracleError,
    StoreError,
    StrategyError,
    TryAgain,
    Unserved,
)
lazy from duelrank.core.model import Estimate, InputKind, Model
lazy from duelrank.core.oracle import Oracle
lazy from duelrank.core.order import Order
lazy from duelrank.core.outcomes import Answer, Outcome, Status
lazy from duelrank.core.questions import Questions
lazy from duelrank.core.result import Result
lazy from duelrank.core.strategy import (
    Guarantee,
    Progress,
    Round,
    Strategy,
    StrategyDiagnostics,
    Task,
)
lazy from duelrank.core.warnings import WarningCode
lazy from duelrank.import_export import export_log, import_log
lazy from duelrank.leaderboard import build_leaderboard, build_leaderboard_async
lazy from duelrank.oracles.function import FunctionOracle, ListwiseOracle
lazy from duelrank.plugins.hookspecs import hookimpl
lazy from duelrank.plugins.registry import make_oracle
lazy from duelrank.reporting.html import write_report
lazy from duelrank.reporting.plots import plot
lazy from duelrank.reranking.api import rerank, rerank_async
lazy from duelrank.session.session import Question, Session

__version__ = release.VERSION
__all__ = [
    "Answer",
    "Answers",
    "ApproximationSet",
    "Comparisons",
    "DuelrankError",
    "Estimate",
    "FunctionOracle",
    "Guarantee",
    "InputError",
    "InputKind",
    "Interrupted",
    "ListwiseOracle",
    "Model",
    "Oracle",
    "OracleError",
    "Order",
    "Outcome",
    "Progress",
    "Question",
    "Questions",
    "Result",
    "Round",
    "RoundBased",
    "Session",
    "Status",
    "StopReason",
    "StoreError",
    "Strategy",
    "StrategyDiagnostics",
    "StrategyError",
    "Task",
    "TryAgain",
    "Unserved",
    "Verdicts",
    "WarningCode",
    "audit",
    "audit_store",
    "build_leaderboard",
    "build_leaderboard_async",
    "compare_rankings",
    "export_log",
    "hookimpl",
    "how_it_settled",
    "import_log",
    "load_result",
    "make_oracle",
    "plot",
    "rank",
    "rerank",
    "rerank_async",
    "sort",
    "sort_async",
    "suggest",
    "top_k",
    "top_k_async",
    "what_if",
    "write_report",
]
