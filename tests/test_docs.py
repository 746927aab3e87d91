"""Tests of the documentation. Run this file as a script to regenerate docs/commands.md."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

import duelrank
from duelrank.cli.main import main

PROJECT = Path(__file__).resolve().parent.parent
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]
REFERENCE_PATH = PROJECT / "docs" / "commands.md"


def render_command_reference():
    root = click.Context(main, info_name="duelrank", terminal_width=100, **main.context_settings)
    parts = [
        "# Command reference\n",
        "Results go to standard output, and progress, prompts and warnings to standard error. The",
        "exit code is 0 with a result, 2 for bad usage or input, 1 for a failed run or audit, and",
        "130 after Ctrl-C.\n",
    ]
    for name, command in main.commands.items():
        text = command.get_help(click.Context(command, root, name))
        parts.append(f"## {name}\n\n```\n{text}\n```\n")
    return "\n".join(parts)


def test_command_reference_is_up_to_date():
    assert REFERENCE_PATH.read_text() == render_command_reference()


def test_every_public_name_is_documented():
    manual = " ".join(page.read_text() for page in PAGES)
    assert [name for name in duelrank.__all__ if not re.search(rf"[`.]{name}\b", manual)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_and_anchors_resolve(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, (target, anchor)


def extract_examples(page):
    blocks = re.findall(
        r"(<!-- not run: [^\n]*-->\n)?```(python|sh)\n(.*?)```", page.read_text(), re.DOTALL
    )
    return [(language, code) for skip_marker, language, code in blocks if not skip_marker]


@pytest.fixture
def _example_environment(server, write_file, monkeypatch):
    """Create the input files and configure the mock server that the examples require."""
    shutil.copytree(PROJECT / "examples", "examples")
    for number in range(8):
        write_file(f"essays/{number}.txt", str(number))
        write_file(f"photos/{number}.txt", str(number))
    Path(write_file("judge.sh", "#!/bin/sh\necho tie\n")).chmod(0o755)
    server.judge = lambda *items: "A" if len(items) == 2 else str([*range(1, len(items) + 1)])
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-key")


@pytest.mark.usefixtures("_example_environment")
@pytest.mark.parametrize("page", [*filter(extract_examples, PAGES)], ids=lambda page: page.name)
@pytest.mark.slow
def test_examples_run(page, cli):
    namespace = {"duelrank": duelrank}
    for language, code in extract_examples(page):
        if language == "python":
            exec(code, namespace)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            # Skip the installation steps that precede `&&` in the README.
            program, *arguments = shlex.split(line.rpartition("&&")[2], comments=True)
            if program.endswith("duelrank"):
                cli("", *arguments, typed="1 2 q")


if __name__ == "__main__":
    REFERENCE_PATH.write_text(render_command_reference())
