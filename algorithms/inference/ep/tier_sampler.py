"""A Gibbs sampler on the grid cell of each item's score, for the model in `tiers`."""

import math
from typing import NamedTuple

import numpy as np

from duelrank.algorithms.inference.config import TIERS
from duelrank.algorithms.inference.ep.posterior import GaussianPosterior
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray
from duelrank.core.utils.jit import jit_compile, jit_helper

_CELL_COUNT = 64  # not in `TIERS`: numba's cache would miss a change in another file
# The kinds of vote are a win, a confident win and an uncertain win for the left item, a tie, and
# the same three for the right item. As the right item sees a vote, its kind is `_KIND_COUNT` more.
_TIE, _KIND_COUNT = 3, 7
_STEP, _LAPSE_RATE, _LEVEL_TIE_RATE, _OTHER_TIE_RATE, _ADVANTAGE, _MARGIN = range(6)
_DIFFERENCES, _SIDES = np.arange(1.0 - _CELL_COUNT, _CELL_COUNT), np.array([[1.0], [-1.0]])
GAUSSIAN_CONCENTRATION = 1e9  # at which the Dirichlet process is its base distribution


class VoteGraph(NamedTuple):
    """Each vote twice, sorted by item. Item i has the rows from `starts[i]` to `starts[i + 1]`.

    `offsets` is what the two items' position biases add to the opponent's score, in log odds, and
    `shifts` is the same in cells.
    """

    starts: IntArray
    opponents: IntArray
    kinds: IntArray
    weights: AnyArray
    offsets: FloatArray
    shifts: IntArray


def _has_informative_grades(posterior: GaussianPosterior) -> bool:
    return posterior.probability_trust is not None and posterior.probability_trust > -0.5


def build_vote_graph(posterior: GaussianPosterior) -> VoteGraph:
    """Return the votes of `posterior`, indexed by item."""
    (votes, weights), biases = posterior.get_weighted_votes(), posterior.item_biases
    left, right = votes["left"], votes["right"]
    # Tiers tie in either position, so an offset must not move a tie off the level cell.
    offsets = (biases[left] + biases[right]) * (votes["left_share"] != 0.5)
    kinds = np.select([votes["left_share"] == 0.5, votes["left_share"] == 0], [_TIE, _TIE + 1])
    if _has_informative_grades(posterior):
        kinds += votes["grade"] % 3
    items = np.concatenate((left, right))
    rows = np.argsort(items, kind="stable")
    return VoteGraph(
        np.append(0, np.cumsum(np.bincount(items, minlength=posterior.item_count))),
        np.concatenate((right, left)).astype(np.int64)[rows],
        np.concatenate((kinds, kinds + _KIND_COUNT))[rows],
        np.tile(weights.astype(np.float32), 2)[rows],
        np.concatenate((-offsets, offsets))[rows],
        np.zeros(len(rows), np.int64),
    )


class TierChain:
    """A Markov chain over the cells and the judge's noise, started at the means of `posterior`."""

    def __init__(
        self, posterior: GaussianPosterior, graph: VoteGraph, tie_rate: float, concentration: float
    ) -> None:
        noise = posterior.noise
        z_scores = posterior.mean / noise.score_sd
        grid = np.linspace(min(-3, z_scores.min()), max(3, z_scores.max()), _CELL_COUNT)
        spacing, density = grid[1] - grid[0], np.exp(-(grid**2) / 2)
        self._graph, self._rng = graph, np.random.default_rng(0)
        self._cells = np.rint((z_scores - grid[0]) / spacing).astype(np.int64)
        self._pseudo_counts = concentration * (density / density.sum() + 1e-12)
        self._predictors = None  # by item and cell, the log of its own prior over the common one
        if regression := posterior.regression:
            means, precisions = regression.prior_means, regression.prior_precisions
            coefficients = np.column_stack((means * precisions, (1 - precisions) / 2))
            self._predictors = (coefficients @ np.array([grid, grid**2])).astype(np.float32)
        self._moves_tiers = concentration < GAUSSIAN_CONCENTRATION
        tie_rate = 0.9 * tie_rate + 0.002
        margin = noise.margin if _has_informative_grades(posterior) else 0.0  # 0 means no grades
        step = noise.score_sd * spacing
        self._noise = np.array(
            [step, noise.lapse_rate, tie_rate, tie_rate, noise.advantage, margin]
        )
        self._proposal_sds = np.array([0.1, 0.4, 0.1, 0.5][: 4 if tie_rate > 0.002 else 2])
        # By kind and cell difference.
        self._vote_counts = np.zeros((_KIND_COUNT, 2 * _CELL_COUNT - 1))
        self._tables = _compute_tables(self._noise)
        self._scratch = np.empty(_CELL_COUNT, np.float32), np.empty(_CELL_COUNT)

    def run_burn_in(self, sweep_count: int, exponent: float) -> None:
        """Run `sweep_count` sweeps. With an `exponent` above 1, large tiers absorb small ones."""
        for _ in range(sweep_count):
            self._run_sweep(exponent)

    def estimate_evidence(self, sweep_count: int) -> float:
        """Return a lower bound on the log marginal likelihood, from `sweep_count` sweeps.

        It is the mean log joint density plus the entropies of the conditional distributions.
        """
        total = 0.0
        for _ in range(sweep_count):
            total += self._run_sweep(1.0)
            total += _sum_log_prior(self._cells, self._pseudo_counts.copy(), self._predictors)
        return total / sweep_count

    def merge_tiers(self, evidence: float, sweep_count: int) -> float:
        """Merge the two closest tiers while that raises the `evidence`, and return its last value.

        Guesses can split a large tier in two, and moves of single items take too long to undo that.
        """
        min_size = TIERS.min_merged_fraction * len(self._cells)
        while len(tiers := np.flatnonzero(np.bincount(self._cells) >= min_size)) > 1:
            previous = self._cells.copy(), self._noise, self._tables
            closest = np.diff(tiers).argmin()
            is_merged = (tiers[closest] <= self._cells) & (self._cells <= tiers[closest + 1])
            self._cells[is_merged] = self._cells[is_merged].mean()
            self.run_burn_in(1, 1.0)
            merged = self.estimate_evidence(sweep_count)
            if merged <= evidence:
                self._cells, self._noise, self._tables = previous
                break
            evidence = merged
        return evidence

    def sample_tiers(self, sample_count: int) -> tuple[IdArray, bool]:
        """Return `sample_count` samples of the cells, and whether the judge ties within a tier."""
        cells = np.empty((sample_count, len(self._cells)), np.int32)
        for sample in cells:
            self._run_sweep(1.0)
            sample[:] = self._cells
        level_votes, ties = self._vote_counts[:, _CELL_COUNT - 1], self._vote_counts[_TIE]
        # Ties must be both the rule within a tier and the exception between tiers.
        are_tied = level_votes[_TIE] > TIERS.min_tie_fraction * max(level_votes.sum(), ties.sum())
        return cells, bool(are_tied)

    def _run_sweep(self, exponent: float) -> float:
        """Resample the whole state, and return the entropy plus the log likelihood."""
        rng, graph = self._rng, self._graph
        graph.shifts[:] = np.rint(graph.offsets / self._noise[_STEP])
        bound = self._move_tiers() if self._moves_tiers else 0.0
        state = self._cells, graph, self._pseudo_counts, self._predictors, self._tables
        counts = np.bincount(self._cells, minlength=_CELL_COUNT).astype(np.float64)
        log_prior = np.log(counts**exponent + self._pseudo_counts).astype(np.float32)
        uniforms = rng.random(len(self._cells))
        bound += _sample_item_cells(*state, exponent, counts, log_prior, uniforms, *self._scratch)
        self._vote_counts.fill(0)
        _count_votes(self._cells, graph, self._vote_counts)
        return bound + self._move_noise()

    def _move_tiers(self) -> float:
        """Move each whole tier to a free cell, which no single item would leave for.

        Returns the entropy of those moves.
        """
        cells, targets = self._cells, np.arange(_CELL_COUNT)
        sizes = np.bincount(cells, minlength=_CELL_COUNT)
        state = cells, self._graph, self._pseudo_counts, self._predictors, self._tables
        members = np.argsort(cells.astype(np.uint8), kind="stable")
        votes = np.zeros((2 * _KIND_COUNT, _CELL_COUNT), np.float32)
        uniforms = self._rng.random(_CELL_COUNT)
        entropy = _sample_tier_cells(
            *state, members, sizes, targets, votes, uniforms, *self._scratch
        )
        self._cells = targets[cells]
        return entropy

    def _move_noise(self) -> float:
        """Take a Metropolis step in each parameter of the noise, and return the log likelihood."""
        log_steps = self._proposal_sds * self._rng.standard_normal(len(self._proposal_sds))
        counts = self._vote_counts
        log_likelihood = float((counts * self._tables[:_KIND_COUNT]).sum())
        for index, uniform in enumerate(self._rng.random(len(log_steps))):
            proposal = self._noise.copy()
            proposal[index] *= math.exp(log_steps[index])
            is_valid = max(proposal[_LEVEL_TIE_RATE], proposal[_OTHER_TIE_RATE]) < 0.995
            if not (is_valid and 0.002 <= proposal[_LAPSE_RATE] <= 0.45):
                continue
            tables = _compute_tables(proposal)
            proposed = float((counts * tables[:_KIND_COUNT]).sum())
            if proposed - log_likelihood > math.log(uniform):
                self._noise, self._tables, log_likelihood = proposal, tables, proposed
        return log_likelihood


def _compute_tables(noise: FloatArray) -> AnyArray:
    """Return the log likelihood by kind of vote, and by own cell minus the opponent's."""
    lapse_rate, signal = noise[_LAPSE_RATE], 1 - 2 * noise[_LAPSE_RATE]
    logits = (_DIFFERENCES * noise[_STEP] + noise[_ADVANTAGE]) * _SIDES
    p_win = 0.5 + 0.5 * np.tanh(logits / 2)
    tie = 0.002 + noise[_OTHER_TIE_RATE] * 4 * p_win[0] * p_win[1]
    tie[_CELL_COUNT - 1] = noise[_LEVEL_TIE_RATE]
    tables = np.zeros((2 * _KIND_COUNT, len(_DIFFERENCES)), np.float32)
    win = lapse_rate + signal * p_win
    tables[_TIE], tables[0 : _KIND_COUNT : _TIE + 1] = np.log(tie), np.log((1 - tie) * win)
    if noise[_MARGIN]:
        confident = lapse_rate / 2 + signal * (0.5 + 0.5 * np.tanh((logits - noise[_MARGIN]) / 2))
        tables[1 : _KIND_COUNT : _TIE + 1] = np.log((1 - tie) * confident)
        tables[2 : _KIND_COUNT : _TIE + 1] = np.log((1 - tie) * (win - confident))
    tables[_KIND_COUNT:] = tables[:_KIND_COUNT, ::-1]
    return tables


@jit_helper
def _clip_cell(cell: int) -> int:
    return 0 if cell < 0 else cell if cell < _CELL_COUNT else _CELL_COUNT - 1


@jit_helper
def _add_likelihood(
    total: AnyArray, tables: AnyArray, kind: int, opponent_cell: int, weight: float
) -> None:
    """Add to `total` one vote's log likelihood for each cell of its item."""
    # Unsigned indices need no test for a negative value, so the loop is vectorized.
    start = np.uint64(_CELL_COUNT - 1 - _clip_cell(opponent_cell))
    for cell in range(_CELL_COUNT):
        total[cell] += weight * tables[np.uint64(kind), start + np.uint64(cell)]


@jit_helper
def _sample_cell(log_weights: AnyArray, scratch: FloatArray, uniform: float) -> tuple[int, float]:
    """Return a cell with probability proportional to exp(`log_weights`), and the entropy."""
    peak, total, weighted_log = log_weights[0], 0.0, 0.0
    for cell in range(_CELL_COUNT):
        peak = log_weights[cell] if log_weights[cell] > peak else peak
    for cell in range(_CELL_COUNT):
        log_weight = log_weights[cell] - peak
        if log_weight > -9:
            weight = math.exp(log_weight)
            total += weight
            weighted_log += weight * log_weight
        scratch[cell] = total
    cell = 0
    while scratch[cell] <= uniform * total:
        cell += 1
    return cell, math.log(total) - weighted_log / total


@jit_compile
def _sample_item_cells(
    cells: IntArray,
    graph: VoteGraph,
    pseudo_counts: FloatArray,
    predictors: AnyArray | None,
    tables: AnyArray,
    exponent: float,
    counts: FloatArray,
    log_prior: AnyArray,
    uniforms: FloatArray,
    total: AnyArray,
    scratch: FloatArray,
) -> float:
    """Resample each of `cells`, update each cell's `counts` and `log_prior`, and return entropy."""
    starts, opponents, kinds, weights, _, shifts = graph
    bound = 0.0
    for item in range(len(cells)):
        cell = cells[item]
        counts[cell] -= 1
        previous = log_prior[cell]
        log_prior[cell] = math.log(counts[cell] ** exponent + pseudo_counts[cell])
        for other in range(_CELL_COUNT):
            total[other] = log_prior[other]
        if predictors is not None:
            for other in range(_CELL_COUNT):
                total[other] += predictors[item, other]
        for row in range(starts[item], starts[item + 1]):
            _add_likelihood(
                total, tables, kinds[row], cells[opponents[row]] + shifts[row], weights[row]
            )
        new, entropy = _sample_cell(total, scratch, uniforms[item])
        cells[item] = new
        counts[new] += 1
        if new != cell:
            previous = math.log(counts[new] ** exponent + pseudo_counts[new])
        log_prior[new] = previous
        bound += entropy
    return bound


@jit_compile
def _count_votes(cells: IntArray, graph: VoteGraph, vote_counts: FloatArray) -> None:
    starts, opponents, kinds, weights, _, shifts = graph
    for item in range(len(cells)):
        for row in range(starts[item], starts[item + 1]):
            if kinds[row] < _KIND_COUNT:
                difference = cells[item] - _clip_cell(cells[opponents[row]] + shifts[row])
                vote_counts[kinds[row], _CELL_COUNT - 1 + difference] += weights[row]


@jit_compile
def _sum_log_prior(cells: IntArray, weights: FloatArray, predictors: AnyArray | None) -> float:
    """Return the log prior of `cells`. `weights` start as the pseudo-counts, and gain the items."""
    log_prior = 0.0
    for item in range(len(cells)):
        cell, normalizer = cells[item], 0.0
        for other in range(_CELL_COUNT):
            ratio = 1.0
            if predictors is not None:
                ratio = math.exp(min(50.0, predictors[item, other] - predictors[item, cell]))
            normalizer += weights[other] * ratio
        log_prior += math.log(weights[cell] / normalizer)
        weights[cell] += 1
    return log_prior


@jit_compile
def _sample_tier_cells(
    cells: IntArray,
    graph: VoteGraph,
    pseudo_counts: FloatArray,
    predictors: AnyArray | None,
    tables: AnyArray,
    members: IntArray,
    sizes: IntArray,
    targets: IntArray,
    votes: AnyArray,
    uniforms: FloatArray,
    total: AnyArray,
    scratch: FloatArray,
) -> float:
    """Sample each tier's new cell into `targets`, which starts as the identity. Return entropy.

    `members` are the items sorted by cell, and `sizes` their counts. `votes` is zeroed scratch
    space for one tier's votes, by kind and opponent's cell.
    """
    starts, opponents, kinds, weights, _, shifts = graph
    bound, first = 0.0, 0
    while first < len(members):
        tier = cells[members[first]]
        size, sizes[tier] = sizes[tier], 0
        for cell in range(_CELL_COUNT):
            total[cell] = -np.inf if sizes[cell] else math.log(pseudo_counts[cell])
        for index in range(first, first + size):
            item = members[index]
            if predictors is not None:
                for cell in range(_CELL_COUNT):
                    total[cell] += predictors[item, cell]
            for row in range(starts[item], starts[item + 1]):
                other = cells[opponents[row]]
                if other != tier:
                    votes[kinds[row], _clip_cell(targets[other] + shifts[row])] += weights[row]
        for kind in range(2 * _KIND_COUNT):
            for cell in range(_CELL_COUNT):
                if votes[kind, cell]:
                    _add_likelihood(total, tables, kind, cell, votes[kind, cell])
                    votes[kind, cell] = 0
        targets[tier], entropy = _sample_cell(total, scratch, uniforms[tier])
        sizes[targets[tier]] = size
        bound += entropy if size > 1 else 0.0  # `_sample_item_cells` counts that of a single item
        first += size
    return bound
