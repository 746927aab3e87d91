import runpy
from pathlib import Path

import pytest


@pytest.mark.slow
def test_approximate_sorting_example_saves_each_figure(project):
    namespace = runpy.run_path(str(project / "examples" / "approximate_sorting.py"))
    # `run_path` returns a copy of the globals that the functions use.
    namespace["plot_noise_sweep"].__globals__.update(ITEM_COUNT=8, SEEDS=range(1))
    namespace["plot_noise_sweep"]()
    namespace["plot_rank_error"]()
    namespace["rank_football_season"](project / "examples" / "votes.csv")
    assert {path.stem for path in Path().glob("*.png")} == {"noise", "minimisation", "football"}
