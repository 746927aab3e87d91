"""The preparation of an item for reading in a browser."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token
lazy from mdit_py_plugins.footnote import footnote_plugin

from duelrank.oracles.content import ItemContent, load_browser_content
from duelrank.web.metadata import check_dependencies

EMPTY_CONTENT = ItemContent(kind="empty")

# YAML or TOML. It must start with a key, since a document may also start with a horizontal rule.
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n(?:[ \t]*(?:#.*)?\n)*[\w\"'][^\n:=]{0,40}[:=]"
    r"(?s:.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)"
)
_PROSE_SUFFIXES = ("", ".txt", ".text")
_WRAP_WIDTHS = range(50, 121)
_MIN_FILLED_FRACTION = 0.9  # of the width, for wrappers that balance their lines
_BLOCK_START = re.compile(r"\s|([-*+•>#|]+|\d{1,2}[.)])\s")


def prepare_content(payload: object) -> ItemContent:
    """Return `payload` as a judge's page shows it. Raise `InputError` if a browser cannot."""
    content = load_browser_content(payload)
    if content.file is not None:
        check_dependencies(content)
        return content if content.file.stat().st_size else EMPTY_CONTENT
    text = content.data
    if content.kind == "markdown":
        text = render_markdown(text)
    elif _may_be_prose(payload):
        text = unwrap_lines(text)
    return ItemContent(text, content.kind) if text.strip() else EMPTY_CONTENT


def _may_be_prose(payload: object) -> bool:
    if isinstance(payload, Path):
        return payload.suffix.lower() in _PROSE_SUFFIXES
    return not isinstance(payload, Mapping)


def unwrap_lines(text: str) -> str:
    """Join the lines of `text` if it is prose that was wrapped at a fixed width.

    Verse, lists and code keep their line breaks.
    """
    lines = [line.rstrip() for line in text.split("\n")]
    breaks = {
        index: (line, next_line)
        for index, (line, next_line) in enumerate(pairwise(lines))
        if line and next_line and not _BLOCK_START.match(next_line)
    }
    lengths = sorted(len(line) for line, _ in breaks.values())
    # A quantile, because a title or a URL may exceed the width.
    if not lengths or (width := lengths[len(lengths) * 3 // 4]) not in _WRAP_WIDTHS:
        return text
    wrapped = {
        index
        for index, (line, next_line) in breaks.items()
        if len(line) + 1 + len(next_line.split()[0]) > _MIN_FILLED_FRACTION * width
    }
    # A wrapper mostly breaks within a sentence, whereas verse and code start anew on each line.
    mid_sentence_count = sum(
        not breaks[index][1][0].isupper() and breaks[index][0][-1] not in ".;:!?)]}"
        for index in wrapped
    )
    if 2 * mid_sentence_count < len(breaks):
        return text
    ends = (" " if index in wrapped else "\n" for index in range(len(lines)))
    return "".join(line + end for line, end in zip(lines, ends, strict=True))[:-1]


def render_markdown(text: str) -> str:
    """Return `text` as HTML, with its own HTML escaped and without its front matter."""
    front_matter = _FRONT_MATTER.match(text)
    return str(_create_parser().render(text[front_matter.end() :] if front_matter else text))


@cache
def _create_parser() -> MarkdownIt:
    parser = MarkdownIt("js-default").use(footnote_plugin)  # this preset escapes raw HTML
    parser.add_render_rule("image", _render_image)
    # Footnotes have no anchors, since the ids of two items on one page would collide.
    parser.add_render_rule("footnote_ref", _render_footnote_reference)
    parser.add_render_rule("footnote_open", lambda *_: "<li>")
    parser.add_render_rule("footnote_anchor", lambda *_: "")
    return parser


def _render_image(renderer: Any, tokens: Sequence[Token], index: int, *context: Any) -> str:
    """Show an embedded image. Any other would need a request, so it becomes a placeholder."""
    token = tokens[index]
    if str(token.attrs["src"]).startswith("data:"):
        return str(renderer.image(tokens, index, *context))
    description = f": {escape(token.content)}" if token.content else ""
    return f'<span class="missing-image">Image not shown{description}</span>'


def _render_footnote_reference(_: Any, tokens: Sequence[Token], index: int, *__: Any) -> str:
    return f"<sup>{tokens[index].meta['id'] + 1}</sup>"
