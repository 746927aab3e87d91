"""The preparation of text and Markdown for reading."""

import textwrap
from pathlib import Path

import pytest

from duelrank.web.content import prepare_content, render_markdown, unwrap_lines

PARAGRAPH = (
    "Schools should start later, because adolescents who sleep for longer learn more and miss "
    "fewer lessons. Critics in London and Leeds answer that buses, parents and sports clubs all "
    "depend on the present timetable, and that a later start only moves bedtime by the same hour. "
    "The trials that have been published so far do not support them on that last point."
)


@pytest.mark.parametrize("width", [60, 72, 80, 100])
def test_wrapped_prose_is_joined(width):
    template = "A title\n\n{0}\n\n{0}\n- one point\n- another\n\nYours,\nAnn\n"
    wrapped = template.format(textwrap.fill(PARAGRAPH, width))
    assert unwrap_lines(wrapped) == template.format(PARAGRAPH)


@pytest.mark.parametrize(
    "text",
    [
        "Once upon a midnight dreary, while I pondered, weak and weary,\n"
        "Over many a quaint and curious volume of forgotten lore,\n"
        "While I nodded, nearly napping, suddenly there came a tapping,\n"
        "As of some one gently rapping, rapping at my chamber door.",
        "so much depends\nupon\na red wheel\nbarrow",
        "result = compute_the_first_value(argument, another_argument)\n" * 5,
        "- a list whose entries are all long enough to look as if wrapped\n" * 5,
        f"{PARAGRAPH}\n{PARAGRAPH}",
        "",
    ],
    ids=["verse", "short verse", "code", "list", "unwrapped", "empty"],
)
def test_deliberate_line_breaks_are_kept(text):
    assert unwrap_lines(text) == text


def test_only_prose_files_are_unwrapped(write_file):
    wrapped = textwrap.fill(PARAGRAPH, 80)
    assert prepare_content(Path(write_file("a.txt", wrapped))).data == PARAGRAPH
    assert prepare_content(Path(write_file("a.py", wrapped))).data == wrapped


@pytest.mark.parametrize(
    "front_matter",
    [
        "---\nauthor: Ann\ntags:\n  - a\n---\n",
        '+++\nauthor = "Ann"\n+++\n',
        "\n---\nby: Ann\n...\n",
    ],
)
def test_front_matter_is_removed(front_matter):
    assert render_markdown(f"{front_matter}Text\n\n---\n") == "<p>Text</p>\n<hr>\n"


def test_leading_rule_is_not_front_matter():
    assert "First words" in render_markdown("---\nFirst words\n\n---\nMore")


def test_footnotes_are_numbered_without_links():
    markup = render_markdown("A claim.[^source]\n\n[^source]: A *book*.")
    assert "A claim.<sup>1</sup>" in markup
    assert "<li><p>A <em>book</em>.</p>" in markup
    assert "href" not in markup


def test_html_is_escaped_and_linked_image_leaves_placeholder():
    markup = render_markdown("<b> ![A <i>map](map.png) ![dot](data:image/png;base64,AAAA)")
    assert markup == (
        '<p>&lt;b&gt; <span class="missing-image">Image not shown: A &lt;i&gt;map</span> '
        '<img src="data:image/png;base64,AAAA" alt="dot"></p>\n'
    )
