import json

import pytest


@pytest.mark.usefixtures("store")
def test_fractional_row_has_same_count_in_every_command(cli, write_file):
    write_file("wins.csv", "left,right,left_wins,right_wins\na,b,0.7,0.3\nb,c,0.4,0.6\n")

    def run_json(command):
        return json.loads(cli(f"{command} --format json").stdout)

    documents = [run_json(command) for command in ("import wins.csv", "rank wins.csv", "audit")]
    documents += run_json("sessions") + run_json("audit --by leg")
    assert [document["comparisons"] for document in documents] == [2] * 5
