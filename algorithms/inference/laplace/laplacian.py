"""Linear systems whose matrix is the weighted graph Laplacian of a design, plus a diagonal."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
lazy from scipy.linalg import cho_solve_banded, cholesky_banded
lazy from scipy.sparse import csr_array
lazy from scipy.sparse.csgraph import reverse_cuthill_mckee

from duelrank.algorithms.inference.config import LAPLACE
from duelrank.algorithms.inference.design_matrix import DesignMatrix
from duelrank.core.utils.arrays import AnyArray, FloatArray, IdArray, IntArray, to_id_array

type Operator = Callable[[FloatArray], FloatArray]


class SparsityPattern:
    """The weight-independent structure that all Laplacians of one `design` share."""

    def __init__(self, design: DesignMatrix) -> None:
        self.design = design
        self.is_ill_conditioned = False  # the Jacobi preconditioner has failed on this graph

    @cached_property
    def csr_indices(self) -> tuple[IdArray, IdArray]:
        """The column indices and row starts of the upper triangle."""
        starts = np.searchsorted(self.design.low, np.arange(self.design.item_count + 1))
        return to_id_array(self.design.high), to_id_array(starts)

    def build_upper_triangle(self, values: AnyArray) -> csr_array:
        """Return the square matrix that has each row's entry of `values` at (low, high)."""
        return csr_array((values, *self.csr_indices), shape=(self.design.item_count,) * 2)

    @cached_property
    def band_positions(self) -> IntArray:
        """Each item's index in an order that gives the matrix a small bandwidth."""
        edges = self.build_upper_triangle(np.ones(len(self.design.low), bool))
        return np.argsort(reverse_cuthill_mckee(edges))


class Laplacian:
    """The Laplacian with edge `weights`, of shape (rows,), plus diag(`precision`).

    `converged` becomes False if an iterative solve ends before it reaches its tolerance.
    """

    def __init__(
        self, pattern: SparsityPattern, weights: FloatArray, precision: FloatArray
    ) -> None:
        self.pattern, self.design = pattern, pattern.design
        self.weights, self.precision = weights, precision
        self.converged = True
        # The margin keeps rounding from making the matrix singular when weights differ vastly.
        self.diagonal = self.design.sum_by_item(weights, weights) * (1 + 1e-13) + precision

    def to_dense(self) -> FloatArray:
        design, n = self.design, self.design.item_count
        upper = np.bincount(design.low * n + design.high, self.weights, n * n).reshape(n, n)
        return np.asarray(np.diag(self.diagonal) - upper - upper.T, np.float64)

    def approximate_variances(self) -> FloatArray:
        """Approximate the inverse's diagonal from each item's information and its opponents'."""
        design, squares, diagonal = self.design, self.weights**2, self.diagonal
        if design.item_count <= LAPLACE.max_dense_items:
            low, high = diagonal[design.low], diagonal[design.high]
            loss = design.sum_by_item(squares / high, squares / low)
        else:  # one pass over the rows for each triangle, instead of three
            upper = self.pattern.build_upper_triangle(squares)
            loss = upper @ (1 / diagonal) + upper.T @ (1 / diagonal)
        return 1 / np.maximum(diagonal - loss, self.precision)

    def sample_noise(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Return (items, `count`) columns, sampled with `rng`, whose covariance is this matrix."""
        design, roots = self.design, np.sqrt(self.weights)
        noise = np.sqrt(self.precision)[:, None] * rng.standard_normal((design.item_count, count))
        for column in noise.T:
            # An item sums many rows, so uniform noise serves as well as Gaussian, and is faster.
            column += 12**0.5 * design.multiply_transposed(roots * (rng.random(len(roots)) - 0.5))
        return noise

    def solve(self, targets: FloatArray, tolerance: float) -> FloatArray:
        """Solve for the (items, m) right-hand sides `targets`, to the relative `tolerance`."""
        if self.design.item_count <= LAPLACE.max_dense_items:
            return np.asarray(np.linalg.solve(self.to_dense(), targets), np.float64)
        if not self.pattern.is_ill_conditioned:
            if targets.shape[1] <= LAPLACE.max_separate_columns:
                targets = np.asfortranarray(targets)
            jacobi = (1 / self.diagonal[:, None]).__mul__
            solution, converged = _run_conjugate_gradients(
                self._product, jacobi, targets, tolerance, LAPLACE.max_jacobi_iterations
            )
            if converged:
                return solution
            self.pattern.is_ill_conditioned = True
        solution, converged = _run_conjugate_gradients(
            self._product, self._banded_inverse, targets, tolerance, LAPLACE.max_banded_iterations
        )
        self.converged &= converged
        return solution

    @cached_property
    def _product(self) -> Operator:
        diagonal, upper = self.diagonal[:, None], self.pattern.build_upper_triangle(self.weights)
        lower = upper.T

        def multiply(vectors: FloatArray) -> FloatArray:
            product = diagonal * vectors
            # SciPy multiplies a few vectors twice as fast one by one as together.
            for columns in range(vectors.shape[1]) if vectors.flags.f_contiguous else [slice(None)]:
                product[:, columns] -= upper @ vectors[:, columns]
                product[:, columns] -= lower @ vectors[:, columns]
            return product

        return multiply

    @cached_property
    def _banded_inverse(self) -> Operator:
        """The exact inverse if the bandwidth is small, or else that of a truncated band."""
        n, positions = self.design.item_count, self.pattern.band_positions
        rows, columns = positions[self.design.low], positions[self.design.high]
        offsets = np.abs(rows - columns)
        width = int(offsets.max(initial=0))
        if width * n > LAPLACE.max_band_entries:
            width = LAPLACE.truncated_bandwidth
        in_band = offsets <= width
        entries = (offsets * n + np.minimum(rows, columns))[in_band]
        band = -np.bincount(entries, self.weights[in_band], (width + 1) * n).reshape(-1, n)
        band = band.astype(float)  # bincount returns integers for empty input
        band[0, positions] = self.diagonal
        factor, order = cholesky_banded(band, lower=True), np.argsort(positions)

        def apply_inverse(vectors: FloatArray) -> FloatArray:
            solution = cho_solve_banded((factor, True), vectors[order], check_finite=False)
            return np.asarray(solution[positions], np.float64)

        return apply_inverse


def _run_conjugate_gradients(
    multiply: Operator,
    precondition: Operator,
    targets: FloatArray,
    tolerance: float,
    iterations: int,
) -> tuple[FloatArray, bool]:
    """Return the solution and whether it converged.

    All columns share each iteration, whereas SciPy's solver takes one at a time.
    """

    def dot_columns(a: FloatArray, b: FloatArray) -> FloatArray:
        return np.asarray(np.maximum(np.einsum("ij,ij->j", a, b), 1e-300))

    solution, residual = np.zeros_like(targets), targets.copy("K")
    direction = precondition(residual)
    norm = dot_columns(residual, direction)
    threshold = np.maximum(norm * tolerance**2, 1e-200)
    for _ in range(iterations):
        image = multiply(direction)
        step = np.where(norm > 1e-200, norm / dot_columns(direction, image), 0)
        solution += step * direction
        residual -= step * image
        preconditioned = precondition(residual)
        norm, previous_norm = dot_columns(residual, preconditioned), norm
        if (norm <= threshold).all():
            return solution, True
        direction = preconditioned + norm / previous_norm * direction
    return solution, False
