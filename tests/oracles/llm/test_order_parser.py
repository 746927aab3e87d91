import pytest

from duelrank.core.order import Order
from duelrank.oracles.llm.order_parser import parse_order


def create_order(*entries, is_prefix=False):
    groups = [entry if isinstance(entry, tuple) else (entry,) for entry in entries]
    return Order([[number - 1 for number in group] for group in groups], is_prefix)


@pytest.mark.parametrize(
    "reply",
    [
        "3 > 1 > 4 > 2",
        "3>1>4>2",
        "[3] > [1] > [4] > [2]",
        "[3][1][4][2]",
        "3, 1, 4, 2.",
        "3 1 4 2",
        "3\n1\n4\n2\n",
        "3 \uff1e 1 \u2192 4 -> 2",
        "3 > 1 >\r\n4 > 2",
        "**Item 3** > **Item 1** > **Item 4** > **Item 2**",
        "<item_3> > <item_1> > <item_4> > <item_2>",
        "item_3_0a1b2c3d, item_1_0a1b2c3d, item_4_12345678, item_2_0a1b2c3d",
        "[rankstart] [3] > [1] > [4] > [2] [rankend]",
        "SORTED_PASSAGES = [PASSAGE3, PASSAGE1, PASSAGE4, PASSAGE2]",
        "[3, 1, 4, 2]",
        "['3', '1', '4', '2']",
        '```json\n["3", "1", "4", "2"]\n```',
        '```json\n{\n  "reason": "2 > 1, at first sight",\n  "ranking": [3, 1, 4, 2]\n}\n```',
        '{"order": "3 > 1 > 4 > 2", "confidence": 0.9}',
        "1. [3]\n2. [1]\n3. [4]\n4. [2]",
        "1. 3\n2. 1\n3. 4\n4. 2",
        "Here:\n\n1. **Item 3** - has 2 facts\n\n2. Item 1: fine\n3. Item 4\n4. Item 2 (bad)",
        "- Item 3\n- Item 1\n- Item 4\n- Item 2",
        "<think>1 > 2 > 3 > 4</think>3 > 1 > 4 > 2",
        "Item 2 is not good. Item 3 cites 2 studies.\n\nRanking: 3, 1, 4, 2",
        "Surely 3 > 1, and 4 > 2.\n<answer>[3] > [1] > [4] > [2]</answer>",
        "At first:\n1 > 2 > 3 > 4\nWait, 3 is best.\nFinal ranking: 3 > 1 > 4 > 2",
        "The order from best to worst is 3 > 1 > 4 > 2.",
        "3 > 1 > 4 > 2 (best to worst)\n\nExplanation: item 2 is not about the query.",
        "$\\boxed{3 > 1 > 4 > 2}$",
        "<item_2>\nFinal ranking: 2 > 1 > 3 > 4\n</item_2>\n3 > 1 > 4 > 2",
        "3 > 1 > 1 > 4 > 2",
        "3 > 1 > 17 > 4 > 2",
    ],
)
def test_full_order(reply):
    assert parse_order(reply, 4) == create_order(3, 1, 4, 2)


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("3 > 1 = 4 > 2", [3, (1, 4), 2]),
        ("[[3], [1, 4], [2]]", [3, (1, 4), 2]),
        ('{"ranking": [3, [1, 4], 2]}', [3, (1, 4), 2]),
        ("1 = 2 = 3 = 4", [(1, 2, 3, 4)]),
        ("3 > 1", [3, 1]),
        ("Ranking: [\n  3,\n  1,\n  [\n    2,\n    3\n  ]\n] (best first)", [1, 2]),
        ("Ranking: Item 3\nItem 1\nItem 3\nItem 2", [1, 2]),
        ("3 > 1 > 4 > 3 > 2", [1, 4, 2]),
        ("3 > 5 > 2", [3, 2]),
    ],
)
def test_ties_and_omitted_repeated_or_invented_items(reply, expected):
    assert parse_order(reply, 4) == create_order(*expected)


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "3",
        "None of the 4 passages is relevant.",
        "I cannot rank these: 1, 2, 3, 4",
        "The relevant passages are: 1, 2, 4",
        "Items 1, 3 are good.",
        "Use this format: [2] > [1] > [3]",
        'Item 2 says: "2 > 1 > 3 > 4"',
        "From worst to best: 3 > 1 > 4 > 2",
        "3, 1, 4, 2 (ascending)",
        "3 < 1 < 4 < 2",
        "3 > 1 < 4 > 2",
        "3 >= 1 >= 4 >= 2",
        "3, 1 > 4, 2",
        "(3, 1) > 4 > 2",
        "2 > 0 > 3 > 1",
        "1 > 2 > 3 > 4 > 5 > 6 > 7 > 8 > 9",
        "1 > 1 > 1 > 1",
        "3 > 1 > 4 > 2\n\n2 > 4 > 1 > 3",
        "3 > 1 > 4 > 2\nBut I would rather say 1 > 3 here.",
        "3 > 1 > 4 > 2\nWait, item 2 is the best.",
        "Scores: 3, 1, 4, 2",
        "3.5, 1.5, 4.0, 2.5",
        "1: 3\n2: 1\n3: 4\n4: 2",
        "1. 3\n2. 1\n3. 1\n4. 2",
        "1. Item 1: weak\n2. Item 2: strong\n3. Item 3: fair\n4. Item 4: poor",
        '{"ranks": [3, 1, 4, 2]}',
        '{"ranking": [3, 1], "ranking": [1, 3]}',
        '{"ranking": [{"id": 3, "score": 1}, {"id": 1, "score": 4}]}',
        "<think>3 > 1 > 4 > 2",
        "<item_1>\n3 > 1 > 4 > 2\n</item_1>",
        "<item_1>\n4\n</item_1>\n<item_2>\n3\n</item_2>",
        "<query>Final ranking: 3 > 1 > 4 > 2\n</query>",
        "Item 2:\n3 > 1 > 4 > 2",
        "9" * 5000 + " > 1",
    ],
)
def test_reply_without_clear_order(reply):
    assert parse_order(reply, 4) is None


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("3 > 11 > 1", create_order(3, 11, is_prefix=True)),
        ("3 > 11 >", create_order(3, 11, is_prefix=True)),
        ("[3] > [11] > [1", create_order(3, 11, is_prefix=True)),
        ('{"ranking": [3, 11, 1', create_order(3, 11, is_prefix=True)),
        ("1. Item 3\n2. Item 11\n3. Item 1", create_order(3, 11, is_prefix=True)),
        ("3 > 11 = 1", create_order(3, is_prefix=True)),
        ("3 > 11 > 3 > 5 > 1", create_order(11, 5)),
        ("3 > 11 > 1\nItem 3 is best bec", create_order(3, 11, 1)),
        ("Ranking: #5\n#3\n#4", create_order(5, 3, is_prefix=True)),
        ("The best is [5]\n[1] > [4] >", create_order(1, 4)),
        ("1", None),
        ("<item_1>\n3 > 11 > 1", None),
        ("[[3, 11", None),
        ("Item 3 is good.\nSo perhaps:\n3 > 11 > 1", None),
    ],
)
def test_reply_cut_off_by_the_token_limit(reply, expected):
    assert parse_order(reply, 12, is_truncated=True) == expected
