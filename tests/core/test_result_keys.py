import pandas as pd

import duelrank


def test_result_frames_hold_original_keys():
    frame = pd.DataFrame({"text": ["a", "ccc", "bb"]}, index=[1, 2, 3])
    result = duelrank.top_k(frame.text.to_dict(), lambda a, b: len(a) > len(b), k=2, seed=0)
    assert frame.join(result.to_pandas().set_index("item"))["rank"].dropna().to_dict() == {
        2: 1,
        3: 2,
    }
    assert set(result.log.to_pandas()["left"]) <= {1, 2, 3}
    assert result.to_dict()["top"] == ["2", "3"]
