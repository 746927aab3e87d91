"""Contract tests for plugins, which the built-in plugins also pass. They require pytest.

Subclass one in a test module, and define its fixture:

    class TestMine(StrategyContract):
        @pytest.fixture
        def strategy(self):
            return Mine()
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("models", "oracles", "strategies"))
)

from duelrank.testing.models import ModelContract as ModelContract  # noqa: E402
from duelrank.testing.oracles import OracleContract as OracleContract  # noqa: E402
from duelrank.testing.strategies import StrategyContract as StrategyContract  # noqa: E402
