import json
from pathlib import Path

import attrs
import numpy as np
import pytest
from scipy.stats import kendalltau
from synthetic_logs import create_random_log, simulate_votes

import duelrank
from duelrank import Answers, Comparisons, InputError
from duelrank.core.items import Items

HEADER = "id,left,right,winner\n"


def compare_judges(first_scores, second_scores, rng, row_count=1500):
    item_count, logs = len(first_scores), []
    for scores in (first_scores, second_scores):
        left = rng.integers(item_count, size=row_count)
        right = (left + rng.integers(1, item_count, row_count)) % item_count
        logs.append(simulate_votes(scores, left, right, rng))
    return duelrank.compare_rankings(*logs, method="bradley-terry")


@pytest.mark.slow
def test_arena_judges_match_published_agreement_and_bias(data):
    people, gpt4, gpt35 = (
        data / "arena" / f"{name}.csv" for name in ("people", "gpt-4", "gpt-3.5")
    )
    agreement = duelrank.compare_rankings(people, gpt4).agreement
    assert (round(agreement.decided, 2), agreement.shared_count) == (0.83, 26_919)
    unbiased, biased = duelrank.compare_rankings(people, gpt35, on="battle").position_bias
    assert (round(unbiased.first_win_rate, 2), round(biased.first_win_rate, 2)) == (0.5, 0.86)
    assert biased.first_advantage > 10 * biased.first_advantage_se


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [1.0, 0.8, 0.0, -1.0])
def test_tau_interval_covers_true_tau(correlation):
    rng, is_covered, widths = np.random.default_rng(0), [], []
    for _ in range(30):
        first, noise = rng.normal(size=(2, 15))
        second = correlation * first + (1 - correlation**2) ** 0.5 * noise
        low, high = compare_judges(first, second, rng).kendall_tau_interval
        is_covered.append(low - 1e-9 <= kendalltau(first, second).statistic <= high + 1e-9)
        widths.append(high - low)
    assert np.mean(is_covered) >= 0.85
    assert np.mean(widths) < 0.65


@pytest.mark.slow
def test_rank_changes_find_moved_item_and_rarely_any_other():
    rng, false_count, found_count = np.random.default_rng(0), 0, 0
    scores = np.linspace(-2, 2, 15)
    for _ in range(20):
        false_count += bool(compare_judges(scores, scores, rng).rank_changes)
        changes = compare_judges(
            scores, np.where(np.arange(15) == 3, 1.5, scores), rng
        ).rank_changes
        found_count += bool(changes) and changes[0]["item"] == "3"
    assert false_count <= 3
    assert found_count >= 19


def test_many_items_are_compared_on_sample_of_pairs():
    result = duelrank.rank(create_random_log(300, 6000), method="bradley-terry")
    comparison = duelrank.compare_rankings(result, result)
    assert comparison.kendall_tau == pytest.approx(1)
    assert 0.5 < comparison.kendall_tau_interval[0] < 0.9
    assert not comparison.rank_changes


def test_questions_are_matched_by_row_key_or_pair(write_file):
    write_file("a.csv", HEADER + "1,x,y,left\n2,x,y,right\n3,y,z,left\n4,x,z,tie\n")
    write_file("b.csv", HEADER + "1,x,y,left\n2,x,y,right\n3,y,z,right\n4,x,z,left\n")
    write_file("c.csv", HEADER + "4,z,x,right\n3,z,y,left\n2,y,x,left\n1,x,y,left\n,x,y,left\n")

    def get_agreement(other, **options):
        comparison = duelrank.compare_rankings("a.csv", other, method="borda", **options)
        return attrs.astuple(comparison.agreement)[:5]

    assert get_agreement("b.csv") == ("row", 4, 0.5, 3, 2 / 3)
    assert get_agreement("c.csv", on="id") == ("key", 4, 0.5, 3, 2 / 3)
    assert get_agreement("c.csv") == pytest.approx(("pair", 3, 1 / 6, 2, 0.25))
    assert get_agreement("c.csv", columns={"group": "id"}) == ("group", 4, 0.5, 3, 2 / 3)


def test_orders_agree_on_their_implied_pairs():
    first, second = (
        Comparisons(Items(list("abc")), Answers.from_orders([[0, 1, 2]], [ranks]))
        for ranks in ([0, 1, 2], [0, 2, 1])
    )
    agreement = duelrank.compare_rankings(first, second, method="borda").agreement
    assert (agreement.decided_count, agreement.decided) == (3, 2 / 3)


def test_only_shared_items_are_compared():
    first = duelrank.rank([("a", "b"), ("b", "c"), ("a", "c"), ("c", "only")], method="kemeny")
    comparison = duelrank.compare_rankings(first, [("c", "b"), ("b", "a")], method="borda")
    assert (comparison.kendall_tau, comparison.kendall_tau_interval) == (-1, None)
    assert comparison.rows[0] == {"item": "a", "rank_a": 1, "rank_b": 3, "differs": None}
    assert "only one side ranks: 'only'" in repr(comparison)
    with pytest.raises(InputError, match="must share at least 2 items"):
        duelrank.compare_rankings(first, [("a", "x")], method="borda")
    with pytest.raises(InputError, match="results already"):
        duelrank.compare_rankings(first, first, method="borda")


def test_command_compares_file_with_session(cli, write_file):
    write_file("a.csv", HEADER + "1,x,y,left\n2,y,x,right\n" * 20)
    write_file("b.csv", HEADER + "1,x,y,right\n2,y,x,left\n" * 20)
    cli("import b.csv --session model")
    line = "compare a.csv model --on id --method bradley-terry"
    text = cli(line).stdout
    assert "They agree on 0% of 2 shared questions, matched by the given column." in text
    assert "In model, the item shown first won 50%" in text
    document = json.loads(cli(f"{line} --format json").stdout)
    assert (document["kendall_tau"], document["rank_changes"]) == (-1, ["x", "y"])
    assert cli(f"{line} --format csv").stdout.startswith("item,rank_a,rank_b,differs")
    assert "pooled" in cli("rank --help").stdout.partition("--against")[2]


@pytest.mark.slow
def test_report_has_breakdowns_and_escapes_their_text(cli, write_file):
    rng, lines = np.random.default_rng(0), ["left,right,winner,judge,<i>size,topic"]
    for row in range(200):
        left, right = rng.permutation(["<b>x", "y", "z"])[:2]
        winner = rng.choice(["left", "right"])
        lines.append(f"{left},{right},{winner},<u>{row % 2},{rng.normal()},<s>{row % 3}")
    for name in ("a.csv", "b.csv"):
        write_file(name, "\n".join(lines))
    options = "--covariate <i>size --by topic --reference <b>x --compare b.csv --method judges"
    cli(f"report a.csv --output report.html {options}")
    page = Path("report.html").read_text()
    for text in ("What sways", "Without them", "Win rates", "&lt;s&gt;2, from 66", "&lt;u&gt;1"):
        assert text in page
    assert page.count("score (log-odds)</th>") == 2 + 3  # with, without, and in each group
    assert "They agree on 100% of 200 shared questions" in page
    assert not any(tag in page for tag in ("<b>x", "<i>size", "<u>", "<s>"))


def test_pairs_of_a_list_are_not_called_questions():
    oracle = duelrank.ListwiseOracle(lambda items: np.argsort(items).tolist(), max_items=5)
    result = duelrank.sort(range(5), oracle, budget=1)
    assert "100% of 10 shared implied pairs" in repr(duelrank.compare_rankings(result, result))
