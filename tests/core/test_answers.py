from contextlib import closing

import attrs
import numpy as np
import pytest

from duelrank import Answers, Outcome, Questions, Status
from duelrank.core.answers import ANSWER_DETAILS
from duelrank.core.comparisons import Row
from duelrank.core.utils.arrays import to_id_array
from duelrank.storage import schema
from duelrank.storage.store import Store


def create_list_answer(item_ids, ranks, context_id, status=Status.VOTED):
    return Answers(
        tuple(to_id_array([item_id]) for item_id in item_ids),
        np.array([status], np.int8),
        tuple(np.array([rank], np.int8) for rank in ranks),
        context_ids=to_id_array([context_id]),
    )


@pytest.fixture
def mixed_answers():
    return Answers.concatenate(
        [
            Answers.from_pairs([0, 1], [1, 2], [Outcome.RIGHT, Outcome.SKIP]),
            create_list_answer([3, 0, 4, 1], [1, 3, 0, 1], context_id=7),
            create_list_answer([2, 4, 0], [0, 0, 0], context_id=0, status=Status.FAILED),
        ]
    )


def test_each_outcome_splits_into_a_status_and_ranks_and_back():
    answers = Questions.from_pairs([0] * 8, [1] * 8).to_answers(list(Outcome))
    assert answers.outcome.tolist() == list(Outcome)
    assert answers.outcome.dtype == np.int8
    assert answers.status.tolist() == [Status.VOTED] * 3 + list(Status)[1:]
    assert np.transpose(answers.votes().ranks).tolist() == [[0, 1], [1, 0], [0, 0]]


def test_batch_mixes_pairs_lists_and_contexts(mixed_answers):
    assert mixed_answers.context_ids.tolist() == [-1, -1, 7, 0]
    assert mixed_answers.count_by_item(5).tolist() == [3, 3, 2, 1, 2]
    assert mixed_answers.votes().outcome.tolist() == [Outcome.RIGHT, Outcome.LEFT]


def test_remap_ids_keeps_padding_and_drops_rows_with_a_removed_item(mixed_answers):
    remapped = mixed_answers.remap_ids(to_id_array([10, 11, 12, -1, 14]))
    expected = [[10, 11, -1, -1], [11, 12, -1, -1], [12, 14, 10, -1]]
    assert np.transpose(remapped.item_ids).tolist() == expected


def test_store_round_trips_lists_and_contexts(mixed_answers, store, sql):
    with Store(store, create=True) as open_store:
        session = open_store.create_session("s", None, {})
        with closing(open_store.open_writer(session)) as writer:
            writer.add_items(list("abcde"), [None] * 5)
            writer.add_answers(0, mixed_answers, None, None)
        with open_store.open_reader(session) as reader:
            loaded = reader.read_answers()
        assert open_store.find_chain_problems(session) == []
    assert np.array_equal(loaded.item_ids, mixed_answers.item_ids)
    assert np.array_equal(loaded.votes().ranks, mixed_answers.votes().ranks)
    assert np.array_equal(loaded.status, mixed_answers.status)
    assert np.array_equal(loaded.context_ids, mixed_answers.context_ids)
    assert sql("SELECT item_ids, ranks, context_id FROM answers ORDER BY seq") == [
        (None, None, None),
        (None, None, None),
        ("[3,0,4,1]", "[1,3,0,1]", 7),
        ("[2,4,0]", None, 0),
    ]


def test_each_optional_column_has_a_store_column_and_a_row_field():
    assert {schema.get_answer_column(name) for name in ANSWER_DETAILS} <= set(
        schema.answers.c.keys()
    )
    assert ANSWER_DETAILS.keys() <= attrs.fields_dict(Row).keys()
