import pytest
from duelrank_example import CompressionOracle, KnockoutStrategy

from duelrank.testing import OracleContract, StrategyContract


class TestCompressionOracle(OracleContract):
    @pytest.fixture
    def oracle(self):
        return CompressionOracle()


class TestKnockoutStrategy(StrategyContract):
    @pytest.fixture
    def strategy(self):
        return KnockoutStrategy()
