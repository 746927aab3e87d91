"""A leaderboard with simulated responses and a simulated judge, for a dry run."""

from typing import Any

import attrs
import numpy as np

from duelrank.core.oracle import Oracle, OracleProperties
from duelrank.core.responses import Responses
from duelrank.oracles.function import FunctionOracle, ListwiseOracle


def simulate_leaderboard(
    responses: Responses, properties: OracleProperties, noise: float
) -> tuple[Responses, Oracle]:
    """Return `responses` with a quality for each payload, and a judge with those `properties`.

    An item's quality is standard normal. `noise` scales both a response's normal deviation from it
    and the judge's logistic errors.
    """
    rng, shape = np.random.default_rng(0), responses.is_present.shape
    qualities = rng.normal(size=(shape[0], 1)) + noise * rng.normal(size=shape)

    def order(payloads: list[float]) -> Any:
        return np.argsort(-(payloads + noise * rng.gumbel(size=len(payloads)))).tolist()

    judge: Oracle = (
        ListwiseOracle(order, properties.max_items)
        if properties.max_items > 2
        else FunctionOracle(lambda left, right: order([left, right])[0] == 0)
    )
    return attrs.evolve(responses, payloads=qualities, warnings=()), judge
