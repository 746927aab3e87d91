import csv
import io


def test_labels_are_escaped_in_table_and_csv(cli, write_file):
    write_file("items.txt", "=1+1\n[bold]x\n\x1b[2Jy\n-5\n")
    command = "sort items.txt --oracle function:operator:lt"
    table = cli(command).stdout
    assert "[bold]x" in table
    assert "\\x1b[2Jy" in table
    rows = csv.DictReader(io.StringIO(cli(f"{command} --format csv").stdout))
    assert [row["item"] for row in rows] == ["\\x1b[2Jy", "-5", "'=1+1", "[bold]x"]
