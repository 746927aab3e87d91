"""The `rank` command."""

import click
lazy import attrs

from duelrank.cli import log_options, options
from duelrank.cli.output import print_message, print_result
from duelrank.cli.process_setup import configure_batch_job
lazy from duelrank import api
lazy from duelrank.log_columns import LogColumns
lazy from duelrank.sources import is_store, load_source


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1)
@click.option("--session", metavar="NAME", help="Rank a stored session's answers instead.")
@options.model
@click.option("-k", type=int, help="Also report each item's probability of being in the top K.")
@click.option("--level", default=0.9, show_default=True, help="The coverage of the rank intervals.")
@click.option("--seed", type=int, help="The random seed for sampling the intervals.")
@log_options.breakdowns
@click.option(
    "--against",
    metavar="FILE",
    help="A second data set, whose votes are pooled with the first's into one ranking. To compare "
    "two judges or rankings, use `duelrank compare`.",
)
@log_options.columns
@options.plot
@options.store
@options.output_format
@configure_batch_job()
def rank(
    files: tuple[str, ...],
    session: str | None,
    method: str,
    model_options: dict[str, str],
    k: int | None,
    level: float,
    seed: int | None,
    covariates: dict[str, list[str]],
    by: str | None,
    reference: str | None,
    against: str | None,
    plot: str | None,
    store: str,
    output_format: str,
    **roles: str | None,
) -> None:
    """Rank from existing comparisons.

    FILE is CSV, TSV, JSON, JSON Lines, Parquet, xlsx or PrefLib ballots, optionally gzipped, or -
    for standard input, or a store. Several files are pooled. Common column names are detected. A
    COLUMN is a name, a number from 1, a dotted path, several of those joined by +, or '' for none.

    \b
    Options of bradley-terry, which is the method whenever -m is given and --method is not:
      -m ties=davidson     model ties, instead of counting half a win each
      -m prior=false       plain maximum likelihood
      -m advantage=false   no advantage for the first or home side
      -m scale=elo         1000 on average, and 400 more for tenfold odds
      -m reference=ITEM    scores and standard errors relative to this item

    A log of orders is ranked by plackett-luce, which takes all of these but ties.
    """
    columns = log_options.get_column_mapping(roles)
    if len(files) == 1 and is_store(files[0], None):
        store, files = files[0], ()
    elif bool(files) == (session is not None):
        raise click.UsageError("Give either FILE or --session NAME.")
    if columns and not files:
        raise click.UsageError("Column options apply only to a FILE, not to a session.")

    default_method = "auto"
    log_columns = LogColumns.from_arguments(covariates, by)
    if files:
        log = log_columns.load_log(list(files), columns)
    else:
        source = load_source(store, session, None)
        log, default_method = log_columns.load_log(source.log, None), source.default_method
        session = source.name
    second_log = None if against is None else log_columns.load_log(against, columns)
    for reading in (*log.readings, *(second_log.readings if second_log else ())):
        print_message(reading)
    result = api.rank(
        log,
        method=options.create_requested_model(method, model_options, log) or default_method,
        k=k,
        level=level,
        seed=seed,
        by=by,
        reference=reference,
        against=second_log,
    )
    parameters = result.estimate.parameters
    if (advantage := parameters.get("first_advantage")) is not None:
        se = parameters.get("first_advantage_se")
        estimate = f"{advantage:z.2f}" + (f" (se {se:.2f})" if se else "")
        position = "the first position's" if log.answers.has_lists else "the left side's"
        print_message(f"The ranks allow for {position} advantage of {estimate}.")
    print_result(attrs.evolve(result, session=session), output_format, plot=plot)
