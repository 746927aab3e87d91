"""The `duelrank` command group, which converts exceptions to messages and exit codes."""

import sys
from typing import Any

import click

from duelrank.cli.commands.audit import audit
from duelrank.cli.commands.bench import bench
from duelrank.cli.commands.compare import compare
from duelrank.cli.commands.import_export import export, import_
from duelrank.cli.commands.leaderboard import leaderboard
from duelrank.cli.commands.plugins import plugins
from duelrank.cli.commands.rank import rank
from duelrank.cli.commands.replay import replay
from duelrank.cli.commands.report import report
from duelrank.cli.commands.rerank import rerank
from duelrank.cli.commands.resume import resume
from duelrank.cli.commands.search import sort, top
from duelrank.cli.commands.serve import serve
from duelrank.cli.commands.sessions import sessions
from duelrank.cli.commands.show import show
from duelrank.cli.commands.suggest import suggest
from duelrank.cli.output import print_message
from duelrank.cli.process_setup import log_to_stderr
from duelrank.core.errors import DuelrankError, InputError
from duelrank.core.release import VERSION

# In the order of `--help`.
_RUN_COMMANDS = [top, sort, rerank, leaderboard, rank, resume, sessions, show]
_LOG_COMMANDS = [audit, compare, replay, suggest, report, import_, export]
_OTHER_COMMANDS = [serve, bench, plugins]


class _CommandGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        ctx.with_resource(log_to_stderr())
        try:
            return super().invoke(ctx)
        except DuelrankError as error:
            print_message(f"Error: {error} {error.advice}".rstrip())
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except BrokenPipeError:
            raise  # click exits silently, as a reader such as `head` expects
        except OSError as error:
            prefix = f"{error.filename}: " if error.filename else ""
            print_message(f"Error: {prefix}{error.strerror or error}.")
            sys.stdout = None  # prevents a second error when Python flushes it at exit
            ctx.exit(1)
        except KeyboardInterrupt as interrupt:
            print_message(f"Interrupted. {getattr(interrupt, 'advice', '')}".rstrip())
            ctx.exit(130)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_CommandGroup,
    commands=_RUN_COMMANDS + _LOG_COMMANDS + _OTHER_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="duelrank")
def main() -> None:
    """Rank things, or find the best K, from noisy comparisons that cost something."""
