import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from judges import create_simulated_oracle

import duelrank


class ParsedPage(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.text, self.links = [], "", []
        self.feed(Path(file).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_escapes_labels_and_has_no_external_links(cli, write_file):
    votes = create_simulated_oracle("bradley-terry", 20, fresh=True).passive_log(1500).votes()
    format_label = "<script>$x_{}$</script> 名前".format
    rows = [
        ",".join(map(format_label, pair))
        for pair in zip(*votes.get_winners_and_losers(), strict=True)
    ]
    write_file("log.csv", "\n".join(["winner,loser", *rows]))
    cli("report log.csv -k 2 --output report.html --title", "<h3>")
    page = ParsedPage("report.html")
    assert not {"script", "h3"} & set(page.tags)
    assert format_label(7) in page.text
    assert page.tags.count("img") == 2
    assert all(link.startswith("data:") for link in page.links)
    assert re.search(r"The best 2 of 20.*Each item's rank", page.text, re.DOTALL)


def test_session_report_shows_spend_and_warns_of_failed_audit(cli, sql):
    cli("top -k 3 --oracle simulated:flip -o n=30 --strategy halving --budget 150 --session s")
    cli("report s --output report.html")
    page = ParsedPage("report.html")
    assert page.tags.count("img") == 3
    assert duelrank.audit("duelrank.db").head in page.text
    assert "failed its audit" not in page.text
    sql("UPDATE answers SET outcome = 'tie' WHERE seq = 3")
    duelrank.write_report("duelrank.db", "report.html")
    assert "failed its audit" in ParsedPage("report.html").text
    assert "must end in .html" in cli("report s --output duelrank.db", code=2).stderr


@pytest.mark.parametrize("method", ["auto", "borda"])
@pytest.mark.parametrize("outcome", ["left", "tie"])
def test_report_of_single_vote_shows_no_order_only_for_tie(write_file, outcome, method):
    file = write_file("log.csv", f"left,right,winner\na,b,{outcome}\n")
    duelrank.write_report(file, "report.html", method=method)
    assert ("show no order" in ParsedPage("report.html").text) == (outcome == "tie")


@pytest.mark.slow
def test_report_has_question_spend_and_checks_before_statistics(llm, cli):
    Path("essays").mkdir()  # A session may share its name with a directory.
    duelrank.sort(range(4), llm(criterion="<b>larger"), store="duelrank.db", session="essays")
    cli("report essays --output report.html")
    page = ParsedPage("report.html")
    parts = ["<b>larger", "The order", "input tokens, not cached", "Log digest", "Round trips"]
    offsets = [page.text.index(part) for part in parts]
    assert offsets == sorted(offsets)
