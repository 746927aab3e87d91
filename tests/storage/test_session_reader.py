import duelrank
from duelrank.storage.store import Store


def test_read_log_returns_every_column(stored_result, store, sql):
    with Store(store) as open_store:
        log = open_store.read_log(open_store.get_session("s"))
    for written, read in zip(stored_result.log, log, strict=True):
        assert (str(written.left), str(written.right)) == (read.left, read.right)
        assert written.outcome == read.outcome
        assert (read.cost, read.note, read.judge) == (0.25, "é\\x00", "j")
        assert read.extras == {"tokens": 3}
    assert sql("SELECT count(*), sum(cost) FROM comparisons WHERE session = 's'") == [(40, 10.0)]


def test_reader_uses_snapshot_of_running_session(store):
    with duelrank.Session(range(9), store=store) as session, Store(store) as open_store:
        with open_store.open_reader(open_store.get_session(None)) as reader:
            assert reader.read_totals()[0] == 0
            session.tell(session.ask(), True)
            assert reader.read_totals()[0] == 0
        assert duelrank.audit(store).comparisons == 1
