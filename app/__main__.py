"""The entry point of the `duelrank` process."""

import sys


def run() -> None:
    """Run the command line. Ctrl-C at any point, even during imports, prints a single message."""
    try:
        from duelrank.cli import process_setup

        process_setup.configure_process()
        from duelrank.cli.main import main
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
    try:
        main()
    finally:
        process_setup.prepare_for_exit()


if __name__ == "__main__":
    run()
