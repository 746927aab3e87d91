"""Table layout."""

from duelrank.core.utils.text import format_table


def test_format_table_aligns_by_terminal_cell_width():
    family = "\U0001f468\u200d\U0001f469\u200d\U0001f467"  # three code points in two cells
    rows = [["item", "n"], ["日本", "1"], ["e\u0301", "20"], [family, "3"]]
    assert format_table(rows) == ["item   n", "日本   1", "e\u0301     20", f"{family}     3"]
