"""The options that locate a comparison log and map its columns to roles."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from duelrank.cli import options
from duelrank.core.errors import InputError

_ROLE_DESCRIPTIONS = {
    "left": "the item shown first, or the home side",
    "right": "the other item",
    "outcome": "a side, a tie, the winner's name or a probability; several, for several judges",
    "swapped": "a second verdict, given with the items in the opposite order",
    "winner": "the winner",
    "loser": "the loser",
    "left-score": "the left item's score; the higher wins",
    "right-score": "the right item's score",
    "score": "both scores, as in 3-1",
    "left-wins": "the left item's win count",
    "right-wins": "the right item's win count",
    "shown": "the list of items that the judge saw; or one column for each",
    "ranking": "a list of items, best first; or one column for each rank",
    "ranks": "the shown items' ranks, where lower is better; or one column for each item",
    "worst": "the worst of the shown items, beside the best in --outcome",
    "ties": "the tie count, or a tie flag",
    "count": "the row's number of occurrences",
    "weight": "the row's weight, in votes",
    "judge": "the judge's name",
    "group": "the key of related votes, such as a prompt",
    "neutral": "a flag for a neutral venue",
    "probability": "the judge's probability that the left item is better",
    "valid": "a flag for the rows to include",
    "side": "the left item's color or venue, if scores give white or home first",
    "game": "the key that joins the two rows of one game",
}

columns = options.combine_options(
    *(
        click.option(f"--{role}", metavar="COLUMN", help=f"The column with {description}.")
        for role, description in _ROLE_DESCRIPTIONS.items()
    ),
    click.option(
        "--meaning",
        metavar="VALUE=SIDE,...",
        help="Outcome codes, as 1=left,0=right, or a scale from left to right, as 1..7.",
    ),
    click.option("--header", metavar="yes|no", help="Whether the first row names the columns."),
    click.option("--rows", metavar="winners|losers", help="What the rows of a win matrix are."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)


def _parse_covariates(
    _: click.Context, __: click.Parameter, specs: tuple[str, ...]
) -> dict[str, list[str]]:
    covariates = {}
    for spec in specs:
        name, separator, names = spec.partition("=")
        if not name or name in covariates or (separator and "" in names.split(",")):
            raise click.BadParameter(
                f"Expected COLUMN, NAME=COLUMN or NAME=LEFT,RIGHT with a unique NAME, got {spec!r}."
            )
        covariates[name] = names.split(",") if separator else [name]
    return covariates


covariates = click.option(
    "--covariate",
    "covariates",
    multiple=True,
    metavar="NAME=LEFT,RIGHT",
    callback=_parse_covariates,
    help="Allow for what may sway the judge, such as length. Two columns give (LEFT - RIGHT) / "
    "(LEFT + RIGHT), and one column is used as it is. May be repeated.",
)
breakdowns = options.combine_options(
    covariates,
    click.option("--by", metavar="COLUMN", help="Also rank within each value of this column."),
    click.option("--reference", metavar="ITEM", help="Give each item's win rate against this one."),
)
source = options.combine_options(
    click.argument("source", required=False),
    click.option("--session", metavar="NAME", help="The session, if SOURCE is a store or omitted."),
    options.store,
    columns,
)
k = click.option("-k", type=int, help="Target the top K.  [default: the session's, or a sort]")


def get_column_mapping(roles: Mapping[str, str | None]) -> dict[str, str]:
    """Return the entries of `roles`, the values of the `columns` options, that the user set."""
    return {role: column for role, column in roles.items() if column is not None}


def resolve_source(
    source: str | None, session: str | None, store: str, **roles: str | None
) -> dict[str, Any]:
    """Convert the values of the `source` options to the keyword arguments of `load_source`.

    Args:
        source: A file, a store, the name of a session in `store`, or None for `store`.
        session: The name of the session, if `source` is a store or None.
        store: The default store.
        **roles: The values of the `columns` options.
    """
    if source is None:
        source = store
    elif session is None and source != "-" and not _is_url_or_file(source):
        if not _is_url_or_file(store):
            raise InputError(f"There is no file {source}, and no store {store} with that session.")
        source, session = store, source
    return {"source": source, "session": session, "columns": get_column_mapping(roles)}


def _is_url_or_file(location: str) -> bool:
    path = Path(location).expanduser()
    # A session is often named after the directory of its items. A pipe counts as a file.
    return "://" in location or (path.exists() and not path.is_dir())
