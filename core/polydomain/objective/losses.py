"""Loss functions with closed-form derivatives. Scores and targets have shape (..., C, N)."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from polydomain.families import HINGE, LOG, POISSON, SQUARED

HINGE_SMOOTHING_WIDTH = 0.1
"""Width of the parabola that replaces the hinge's kink. It raises the loss by at most an eighth of the width."""


@dataclass(frozen=True)
class Loss:
    """A loss function, its derivatives with respect to the scores, and the properties that select a solver."""

    compute_losses: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
    """Map ``(scores, y)`` to the elementwise losses and their gradient with respect to ``scores``."""
    compute_curvature: Callable[[Tensor, Tensor], Tensor]
    """Map ``(scores, y)`` to the elementwise second derivative, or to a smooth approximation of it.

    It affects preconditioners and hyperparameter gradients, but no objective value.
    """
    precision: float
    """The typical curvature of one row's loss: 1 for regression, 0.25 for classification."""
    uses_softmax: bool = False
    """Whether a softmax couples the C outputs. Otherwise the loss is separable over them."""
    is_smooth: bool = True
    """False if the loss has a near-kink, which makes convergence to a tight tolerance slow."""
    is_quadratic: bool = False
    """Whether the second moments of the rows determine the risk."""
    has_dispersion: bool = False
    """Whether the noise has a scale of its own, which the residuals determine."""
    float32_threshold: int = 1_000_000
    """The multiplications per pass above which a final fit uses float32.

    That halves its time, and the objective stays accurate to six digits.
    """

    def build_hessian_product(self, scores: Tensor, y: Tensor) -> Callable[[Tensor], Tensor]:
        """Return ``direction -> H @ direction``, where H is the Hessian of each row's loss at ``scores``."""
        if self.uses_softmax and scores.shape[-2] > 1:
            probabilities = scores.log_softmax(dim=-2).clamp_(min=-40).exp_()
            return lambda direction: probabilities * (direction - (probabilities * direction).sum(dim=-2, keepdim=True))
        return self.compute_curvature(scores, y).mul


def _compute_squared_loss(scores: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    residuals = scores - y
    return residuals.square().mul_(0.5), residuals


def _compute_poisson_loss(scores: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    residuals = scores.exp().sub_(y)
    return residuals.addcmul(y, y.clamp(min=1e-30).log_() - scores), residuals  # half the deviance


def _compute_log_loss(scores: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    if scores.shape[-2] == 1:
        return torch.nn.functional.softplus(scores * (1 - 2 * y)), scores.sigmoid().sub_(y)
    log_probabilities = scores.log_softmax(dim=-2)
    # The floor keeps vanishing probabilities out of the denormal range, where arithmetic is very slow.
    return log_probabilities * -y, log_probabilities.clamp(min=-40).exp_().sub_(y)


def _compute_log_curvature(scores: Tensor, y: Tensor) -> Tensor:
    probabilities = scores.sigmoid() if scores.shape[-2] == 1 else scores.softmax(dim=-2)
    return probabilities * (1 - probabilities)


def _compute_hinge_loss(scores: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Compute ``max(0, 1 - y * scores)`` with a quadratically smoothed kink, for ``y`` in {-1, 1}."""
    violation = 1 + HINGE_SMOOTHING_WIDTH / 2 - y * scores
    derivative = (violation / HINGE_SMOOTHING_WIDTH).clamp_(0, 1)
    return derivative * (violation - derivative * (HINGE_SMOOTHING_WIDTH / 2)), derivative * -y


def _compute_hinge_curvature(scores: Tensor, y: Tensor) -> Tensor:
    """Approximate the hinge's second derivative by that of ``softplus(5 * (1 - y * scores)) / 5``."""
    sigmoid = (5 * (1 - y * scores)).clamp_(-30, 30).sigmoid_()
    return 5 * sigmoid * (1 - sigmoid)


LOSSES = {
    SQUARED: Loss(
        _compute_squared_loss,
        lambda scores, _: torch.ones_like(scores),
        precision=1.0,
        is_quadratic=True,
        has_dispersion=True,
        float32_threshold=5_000_000,
    ),
    POISSON: Loss(_compute_poisson_loss, lambda scores, _: scores.exp(), precision=1.0, has_dispersion=True),
    LOG: Loss(_compute_log_loss, _compute_log_curvature, precision=0.25, uses_softmax=True),
    HINGE: Loss(
        _compute_hinge_loss, _compute_hinge_curvature, precision=0.25, is_smooth=False, float32_threshold=200_000
    ),
}
