"""The `rerank` command."""

import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
lazy from statistics import fmean

import click

from duelrank.cli import options
from duelrank.cli.output import print_message, print_rows
from duelrank.core.errors import DuelrankError, InputError
from duelrank.core.utils.text import format_count, format_value
lazy from duelrank.api import RunOptions
lazy from duelrank.cli.run import create_oracle, print_cost_estimate
lazy from duelrank.cli.stored_command import serialize_command
lazy from duelrank.core.budget import StopReason
lazy from duelrank.plugins.registry import get_registry
lazy from duelrank.reranking.batch import BatchReranker, RerankedQuery, create_run_name
lazy from duelrank.reranking.stored_run import build_top_rows
lazy from duelrank.storage.files import retrieval

_MAX_PRINTED_WARNINGS = 5


@click.command()
@click.argument("source", metavar="CANDIDATES")
@click.option("--queries", metavar="FILE", help="The id and text of each query.")
@click.option("--documents", metavar="FILE", help="The id and text of each document.")
@click.option(
    "--oracle",
    "spec",
    required=True,
    metavar="SPEC",
    help="The judge, as for top. llm:MODEL gets lists of 20 unless -o max_items is given.",
)
@options.create_key_value_option("-o", "oracle")
@click.option("-k", type=int, default=10, show_default=True, help="The top documents to order.")
@click.option(
    "--depth",
    type=click.IntRange(1),
    default=100,
    show_default=True,
    help="How many of each query's candidates to rerank. The rest follow in their order.",
)
@click.option("--strategy", default="rerank", show_default=True, help="How to select questions.")
@options.create_key_value_option("-s", "strategy")
@options.create_budget_option("The calls for each query, by default at most a sliding window's.")
@options.create_max_cost_option("The maximum total cost of all the queries.")
@click.option("--confidence", type=float, help="Stop each query at this expected recall.")
@options.max_rounds
@click.option("--seed", type=int, help="The random seed, for a reproducible run.")
@click.option(
    "--workers", type=int, default=1, show_default=True, help="The queries to rerank at a time."
)
@options.dry_run
@options.store
@click.option("--session", "name", metavar="NAME", help="The run to start or continue.")
@options.accept_changes
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["trec", "table", "csv", "json"], case_sensitive=False),
    help="The output format. All but trec list only the top K.  "
    "[default: trec, or csv if an id has a space]",
)
def rerank(
    source: str,
    queries: str | None,
    documents: str | None,
    spec: str,
    oracle_options: dict[str, str],
    k: int,
    depth: int,
    strategy: str,
    strategy_options: dict[str, str],
    max_cost: float | None,
    workers: int,
    dry_run: bool,
    store: str,
    name: str | None,
    output_format: str | None,
    **run_options: Any,
) -> None:
    """Rerank the candidate documents of many queries.

    CANDIDATES is a TREC run file, or a table with the columns query_id, query, doc_id, text and
    score. Each query is stored as the session NAME/QUERY_ID. Run the command again to continue.
    """
    candidates = retrieval.read_candidates(source, queries, documents, depth)
    invalid_id = retrieval.find_invalid_trec_id(candidates)
    output_format = output_format or ("trec" if invalid_id is None else "csv")
    if output_format == "trec" and invalid_id is not None:
        raise InputError(
            f"The id {format_value(invalid_id)} has a space or a control character, which a TREC "
            "run cannot hold. Use --format csv."
        )
    oracle = create_oracle(spec, oracle_options)
    name = name or create_run_name(source if source == "-" else str(Path(source).resolve()), oracle)

    def create_options() -> RunOptions:
        instance = get_registry().create_strategy(strategy, strategy_options)
        return {"strategy": instance, **run_options}  # type: ignore[typeddict-item]

    command = serialize_command(source, spec, oracle_options, str(Path.cwd()), workers)
    reranker = BatchReranker(oracle, k, name, store, max_cost, create_options, command)
    if dry_run:
        print_cost_estimate(reranker.estimate_cost(candidates), output_format)
        return
    print_message(
        f"Reranking as {name}, with a session for each query: {len(candidates):,} in all."
    )
    bar = click.progressbar(
        length=len(candidates),
        file=sys.stderr,
        hidden=oracle.interactive or not sys.stderr.isatty(),
    )
    try:
        with redirect_stdout(sys.stderr), bar:  # what the oracle prints must stay out of the run
            reranked = reranker.run(candidates, workers, lambda _: bar.update(1))
    except (DuelrankError, KeyboardInterrupt) as error:
        if getattr(error, "result", None) is not None or isinstance(error, KeyboardInterrupt):
            error.advice = "The answers are stored. Run the same command again to continue."  # type: ignore[union-attr]
        raise
    _print_summary(reranked)
    _print_rankings(reranked, output_format)
    if any(query.error for query in reranked):
        sys.exit(1)


def _print_summary(reranked: Sequence[RerankedQuery]) -> None:
    results = [query.result for query in reranked]
    capped = [result for result in results if result.stop_reason is StopReason.MAX_COST]
    warnings = Counter(
        str(warning)
        for result in results
        if result.stop_reason is not StopReason.MAX_COST
        for warning in result.warnings
    )
    for warning, count in warnings.most_common(_MAX_PRINTED_WARNINGS):
        print_message(f"Warning, for {count:,} of the queries: {warning}")
    if capped:
        unasked_count = sum(not len(result.log.votes()) for result in capped)
        print_message(
            f"Warning: --max-cost cut {len(capped):,} of the queries short, and {unasked_count:,} "
            "of them keep their initial order. Raise it and run again to continue."
        )
    if failed_count := sum(query.error is not None for query in reranked):
        print_message(f"Error: {failed_count:,} of the queries failed. Run again to retry them.")
    calls = format_count(sum(result.comparisons for result in results), "call")
    summary = f"In all: {calls}, cost {sum(result.cost for result in results):g}"
    confidences = [result.estimate.diagnostics.confidence for result in results]
    if known := [confidence for confidence in confidences if confidence is not None]:
        summary += f", mean confidence {fmean(known):.2f}"
    print_message(f"{summary}.")


def _print_rankings(reranked: Sequence[RerankedQuery], output_format: str) -> None:
    rows = []
    for query in reranked:
        query_id, document_ids = query.candidates.query_id, query.list_document_ids()
        if output_format == "trec":
            click.echo("\n".join(retrieval.format_trec_lines(query_id, document_ids, "duelrank")))
            continue
        rows += build_top_rows(query_id, document_ids[: query.result.k], query.result)
    if output_format != "trec":
        print_rows(rows, output_format)
