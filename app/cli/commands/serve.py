"""The `serve` command."""

from pathlib import Path
from typing import Any

import click
lazy import attrs

from duelrank.cli import options, process_setup
from duelrank.cli.output import print_message, print_result
from duelrank.core.errors import create_missing_extra_error
from duelrank.core.utils.text import format_count, format_table
lazy from duelrank.core.budget import Goal
lazy from duelrank.session.resume import StartMode
lazy from duelrank.storage.files.responses import ResponseColumns
lazy from duelrank.web.config import StudyConfig
lazy from duelrank.web.security import ServerAddress, normalize_origin
lazy from duelrank.web.study import Study
lazy from duelrank.web.warm_up import warm_up_kernels
lazy from duelrank.web.write_queue import WriteQueue

_MAX_PRINTED_LINKS = 200


@click.command()
@click.argument("source", metavar="ITEMS")
@click.option("--question", help="The question for the judges.  [default: Which is better?]")
@click.option("--judges", "judge_count", type=click.IntRange(0, 10_000), help="The link count.")
@click.option("--judge", "names", metavar="NAME", multiple=True, help="A named judge. Repeatable.")
@click.option("--quota", type=int, help="The maximum votes per judge.  [default: 0, no limit]")
@click.option("--ties/--no-ties", default=None, help="Offer a tie.  [default: ties]")
@click.option("--budget", type=int, help="The maximum number of votes in the study.")
@click.option("--confidence", type=float, help="Stop at this confidence, as for top and sort.")
@click.option("-k", type=int, help="Select pairs to find the best K instead of a full ranking.")
@click.option("--leaderboard", is_flag=True, help="ITEMS is a table of responses to prompts.")
@options.response_columns
@click.option(
    "--accept-changes",
    is_flag=True,
    help="Discard a leaderboard's votes on responses that were edited or removed.",
)
@click.option("--strategy", help="How to select pairs.  [default: auto]")
@options.create_key_value_option("-s", "strategy")
@options.prior
@click.option("--seed", type=int, help="The strategy's random seed.")
@click.option(
    "--lease",
    type=float,
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long a pair stays assigned to a judge.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to bind.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--url", help="The public URL, if the server is behind a proxy or a tunnel.")
@click.option(
    "--key-file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The secret key for the links.  [default: the store's file name, with .key added]",
)
@options.store
@click.option("--session", "name", metavar="NAME", help="The study to start or continue.")
@click.option("--new", is_flag=True, help="Start a new study even if these items have one.")
@options.output_format
def serve(
    judge_count: int | None,
    names: tuple[str, ...],
    k: int | None,
    budget: int | None,
    confidence: float | None,
    leaderboard: bool,
    host: str,
    port: int,
    url: str | None,
    output_format: str,
    **study_options: Any,
) -> None:
    """Let people judge in their browsers.

    ITEMS is a text file with one item per line, a table, or a directory of text, Markdown, HTML,
    image, audio, video or PDF files. With --leaderboard, judges see a prompt and two responses,
    without the names of their systems. Ctrl-C stops the study and prints its result. Run the same
    command again to continue, with the same links.
    """
    process_setup.limit_blas_threads()
    try:
        from duelrank.web import server
    except ModuleNotFoundError as error:
        raise create_missing_extra_error("duelrank serve", str(error.name), "web") from error
    column_names = attrs.fields_dict(ResponseColumns)
    columns = ResponseColumns(**{name: study_options.pop(name) for name in column_names})
    is_leaderboard = leaderboard or columns != ResponseColumns()
    goal = Goal(k, budget, None, confidence)
    config = StudyConfig(goal=goal, columns=columns if is_leaderboard else None, **study_options)
    url = url and normalize_origin(url)
    with server.create_listener(host, port) as listener:
        address, study = ServerAddress.from_listener(listener, host, url), Study(config)
        write_queue = WriteQueue(study)
        try:
            study.ensure_judges(names, judge_count or 0)
            warm_up_kernels(study.controller.config.goal.k)
            _print_links(study, address)
            process_setup.configure_server()
            server.run_server(server.create_app(write_queue, address, print_message), listener)
        finally:
            result = write_queue.close()
    if result is not None:
        print_result(result, output_format)
    command = "the same command without --new" if config.new else "the same command"
    print_message(f"Study {study.controller.name} is saved. To continue it, run {command}.")
    raise click.exceptions.Exit(130)


def _print_links(study: Study, address: ServerAddress) -> None:
    """Print the status and the links. Links are secrets, so they go only to standard error."""
    controller, assignments = study.controller, study.assignments
    items = format_count(len(controller.log.items) - len(assignments.retracted.items), "item")
    if controller.start_mode is StartMode.NEW_SESSION:
        print_message(f"Started study {controller.name} with {items}.")
    else:
        votes = format_count(controller.log.spend.comparisons, "vote")
        print_message(f"Continuing study {controller.name} with {items}, from {votes}.")
        if study.is_key_new:
            print_message(f"Warning: {study.config.key_path} was missing, so every link is new.")
    paths = [
        ("Organiser", f"/organiser/{study.keys.organiser_secret}"),
        ("Shared link", f"/join/{study.keys.shared_secret}"),
        *((name, study.get_judge_path(judge)) for name, judge in assignments.judges.items()),
    ]
    links = [(label, address.base_url + path) for label, path in paths[:_MAX_PRINTED_LINKS]]
    for line in format_table(links):
        print_message(f"  {line}")
    if len(paths) > _MAX_PRINTED_LINKS:
        print_message("  The organiser's page has the other judges' links.")
    is_encrypted = address.base_url.startswith("https:")
    if not is_encrypted and address.is_loopback:
        print_message("Only this computer can connect. --host 0.0.0.0 accepts remote connections.")
    elif not is_encrypted:
        print_message("Warning: links and votes are sent unencrypted. Use a trusted network.")
    print_message("Ready. Ctrl-C stops the study.")
