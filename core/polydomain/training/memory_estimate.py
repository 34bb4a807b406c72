"""Estimate the peak memory of a fit from its dimensions."""

from dataclasses import dataclass

from polydomain.methods import Recipe


@dataclass(frozen=True)
class FitDimensions:
    """The dimensions of a fit. ``width`` and ``solved_width`` include the intercept."""

    row_count: int
    width: int
    solved_width: int
    """The width of the solver's design matrix, which PCA can make smaller than ``width``."""
    output_count: int
    domain_count: int
    z_row_count: int
    fold_count: int
    uses_moments: bool

    def __str__(self) -> str:
        outputs = f" and {self.output_count:,} outputs" if self.output_count > 1 else ""
        return (
            f"{self.row_count:,} rows of {self.width - 1:,} encoded features{outputs} in {self.domain_count:,} domains"
        )

    def estimate_memory(self, recipe: Recipe) -> tuple[float, str]:
        """Return an upper estimate of the fit's peak additional bytes, and advice for reducing its largest term.

        The multipliers count simultaneous copies. benchmarks/fit_memory.py compares the estimate with measured peaks.
        """
        N = self.row_count
        E = self.solved_width
        C = self.output_count
        M = self.domain_count
        B = self.z_row_count
        F = self.fold_count
        moment_floats = 6 * N + 3 * min(N * (E + C), 250 * F * M * (E + C) + 1e6) + 8 * F * M * (E + C) ** 2
        row_floats = moment_floats if self.uses_moments else N * (4 * E + 8 * F * (C + 1))
        if recipe.method_spec.key in ("boosting", "hybrid"):  # it holds the encoded rows, and bins them
            row_floats += 6 * N * self.width
        row_floats += 8 * N * max(recipe.hidden, default=0)
        # The Gram matrix for PCA, then the exact Hessian, which is built only when it is cheap.
        gram_size = min(N, self.width)
        feature_floats = 5.0 * gram_size**2 if gram_size <= 1500 or self.width > E else 0.0
        feature_floats += min(8 * M * E**2 + 6 * (min(B, 50) * E) ** 2, 1e7 + 4 * N * F * C)
        # The L-BFGS history and the cached regularisation path each hold many generators.
        domain_floats = F * C * E * (70 * B + 12 * M) + 6 * B * C * self.width + 14 * B * max(B, M)
        floats_by_advice = {
            "Use fewer rows, such as a smaller training share, or fewer features.": row_floats + feature_floats,
            "Use fewer domains, features or classes.": domain_floats,
        }
        return 8 * sum(floats_by_advice.values()), max(floats_by_advice, key=floats_by_advice.__getitem__)
