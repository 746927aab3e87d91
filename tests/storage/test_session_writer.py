import duelrank
from duelrank.storage.store import Store


def test_question_is_committed_before_call(store, sql):
    def judge(a, b):
        row_counts.append(sql("SELECT (SELECT count(*) FROM questions), count(*) FROM answers")[0])
        return a > b

    row_counts = []
    duelrank.sort(range(9), judge, budget=3, store=store)
    assert row_counts == [(1, 0), (2, 1), (3, 2)]


def test_bulk_insert_preserves_special_characters_and_floats(store):
    labels = [f"{n}\t\\N\n%s 'é😀" for n in range(600)]

    def judge(lefts, rights):
        return [
            duelrank.Answer(a > b, row / 7, a if row % 2 else None, probability=5e-324)
            for row, (a, b) in enumerate(zip(lefts, rights, strict=True))
        ]

    oracle = duelrank.FunctionOracle(judge, batched=True)
    result = duelrank.sort(labels, oracle, strategy="random", budget=700, store=store)
    with Store(store) as open_store:
        assert list(open_store.read_log(open_store.get_session(None))) == list(result.log)
    assert duelrank.audit(store).verified


def test_undo_is_preserved_across_legs(stored_result, store, sql):
    with duelrank.Session(range(9), store=store, session="u", budget=3) as session:
        session.tell(session.ask(), True)
        session.undo()
    with duelrank.Session(range(9), store=store, session="u", budget=5) as session:
        for question in session:
            session.tell(question, question.left > question.right)
    undone = sql("SELECT undone FROM comparisons WHERE session = 'u' ORDER BY seq")
    assert undone == [(1,), (0,), (0,), (0,), (0,)]
    assert duelrank.audit(store, "u").verified
