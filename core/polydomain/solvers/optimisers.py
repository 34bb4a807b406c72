"""Deterministic, stateless minimisers of a function of one tensor. Each returns a solution and a status."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from polydomain.utils.convergence import Status

Objective = Callable[[Tensor], tuple[float, Tensor]]
Preconditioner = Callable[[Tensor], Tensor] | Tensor
"""A function that multiplies by an inverse Hessian, or a Hessian diagonal up to a constant factor."""


_LBFGS_HISTORY_SIZE = 8
_RPROP_MAX_DISPLACEMENT = 16.0
"""The bound on each coordinate's distance from its initial value."""
_LOOSE_TOLERANCE = 1e-4
"""At the step limit, a relative decrease per step below this counts as ``Status.NEARLY_CONVERGED``."""
_PRECONDITIONER_REFRESH_STEPS = (0, 6, 18, 54, 162, 486)


class SolverResult[T](NamedTuple):
    """A solver's final point and convergence status."""

    solution: T
    status: Status


def _compute_dot(a: Tensor, b: Tensor) -> float:
    return a.dot(b).item()


def _classify_step_limit(values: list[float]) -> Status:
    """Return the status of a run that reached its step limit. ``values`` holds the best value after each step."""
    is_flat = len(values) > 10 and values[-11] - values[-1] < 10 * _LOOSE_TOLERANCE * abs(values[-1])
    return Status.NEARLY_CONVERGED if is_flat else Status.STEP_LIMIT


def compute_vjp(x: Tensor, output: Tensor, gradient: Tensor) -> Tensor:
    """Return the vector-Jacobian product: ``gradient`` with respect to ``output``, backpropagated to ``x``.

    It differentiates a scalar because, for any other shape, autograd's shape check triggers a slow import of sympy.
    """
    with torch.enable_grad():
        return torch.autograd.grad((output * gradient).sum(), x, retain_graph=True)[0]


def minimise_lbfgs(
    objective: Objective,
    x: Tensor,
    build_preconditioner: Callable[[Tensor], Preconditioner],
    tolerance: float,
    max_steps: int,
) -> SolverResult[Tensor]:
    """Run preconditioned L-BFGS until the predicted relative decrease is at most ``tolerance``.

    With the exact inverse Hessian as preconditioner, the first step is a Newton step, which solves a quadratic.
    """
    tolerance = max(tolerance, 2 * torch.finfo(x.dtype).eps)
    value, gradient = objective(x)
    history: deque[tuple[Tensor, Tensor, float]] = deque(maxlen=_LBFGS_HISTORY_SIZE)
    values = [value]
    for step in range(max_steps):
        if step in _PRECONDITIONER_REFRESH_STEPS:
            preconditioner = build_preconditioner(x)
        direction = _compute_lbfgs_direction(gradient, history, preconditioner)
        directional_derivative = _compute_dot(gradient, direction)
        threshold = tolerance * (abs(value) + 1e-9)
        if not -directional_derivative > threshold:
            if not math.isfinite(value + directional_derivative):
                return SolverResult(x, Status.NON_FINITE)
            return SolverResult(x, Status.NO_DESCENT if directional_derivative > threshold else Status.CONVERGED)
        step_size = 1.0
        while True:  # backtracking line search with the Armijo condition
            new_x = x.add(direction, alpha=step_size)
            new_value, new_gradient = objective(new_x)
            if new_value < value + 1e-4 * step_size * directional_derivative:
                break
            if -step_size * directional_derivative < torch.finfo(x.dtype).eps * abs(value):
                return SolverResult(x, Status.CONVERGED)  # the predicted decrease is below machine precision
            if step_size < 1e-20:
                return SolverResult(x, Status.NO_DESCENT)
            excess = new_value - value - step_size * directional_derivative
            if 0 < excess < math.inf:  # move to the minimum of the interpolating parabola, within bounds
                step_size *= min(max(-directional_derivative * step_size / (2 * excess), 0.1), 0.5)
            else:
                step_size *= 0.1
        s = direction.mul_(step_size)
        y = new_gradient - gradient
        if (curvature := _compute_dot(s, y)) > 1e-10 * -directional_derivative * step_size:
            history.append((s, y, curvature))
        x, value, gradient = new_x, new_value, new_gradient
        values.append(value)
    return SolverResult(x, _classify_step_limit(values))


def _compute_lbfgs_direction(
    gradient: Tensor, history: deque[tuple[Tensor, Tensor, float]], preconditioner: Preconditioner
) -> Tensor:
    """Run the two-loop recursion (Nocedal and Wright, Algorithm 7.4) on ``history``, which holds (s, y, s'y)."""
    direction = -gradient
    alphas = []
    for s, y, curvature in reversed(history):
        alphas.append(_compute_dot(s, direction) / curvature)
        direction.sub_(y, alpha=alphas[-1])
    if not isinstance(preconditioner, Tensor):
        direction = preconditioner(direction)
    else:
        direction /= preconditioner
        if history:
            _, y, curvature = history[-1]
            direction *= curvature / max(_compute_dot(y, y / preconditioner), 1e-30)
    for (s, y, curvature), alpha in zip(history, reversed(alphas), strict=True):
        direction.add_(s, alpha=alpha - _compute_dot(y, direction) / curvature)
    return direction


def minimise_proximal(
    smooth_objective: Objective,
    compute_penalty: Callable[[Tensor], float],
    apply_prox: Callable[[Tensor, Tensor], Tensor],
    x: Tensor,
    build_metric: Callable[[Tensor], Tensor],
    tolerance: float,
    max_steps: int,
) -> SolverResult[Tensor]:
    """Run proximal gradient descent with spectral step sizes in a diagonal metric.

    This is SpaRSA (Wright, Nowak and Figueiredo), whose line search is non-monotone. It stops when the relative
    decrease over ten steps is below ``tolerance``, and returns the best point visited.
    """
    value, gradient = smooth_objective(x)
    values = [value + compute_penalty(x)]
    best_x = x
    best_values = [math.inf]
    for step in range(max_steps):
        if step in _PRECONDITIONER_REFRESH_STEPS:
            metric, step_size = build_metric(x), 1.0
        for _ in range(40):
            step_sizes = step_size / metric
            new_x = apply_prox(x - step_sizes * gradient, step_sizes)
            value, new_gradient = smooth_objective(new_x)
            value += compute_penalty(new_x)
            s = new_x - x
            squared_distance = _compute_dot(s, s * metric)
            if value <= max(values[-10:]) - 1e-4 * squared_distance / step_size:
                break
            step_size /= 3
        else:
            return SolverResult(best_x, Status.NO_DESCENT if math.isfinite(value) else Status.NON_FINITE)
        y = new_gradient - gradient
        curvature = _compute_dot(s, y)
        if curvature > 0:  # alternate the long and the short step of Barzilai and Borwein
            step_size = min(squared_distance / curvature if step % 2 else curvature / _compute_dot(y, y / metric), 1e6)
        x, gradient = new_x, new_gradient
        best_x = x if value < best_values[-1] else best_x
        values.append(value)
        best_values.append(min(best_values[-1], value))
        if squared_distance == 0 or (step >= 10 and best_values[-11] - best_values[-1] < tolerance * abs(value)):
            return SolverResult(best_x, Status.CONVERGED)
    return SolverResult(best_x, _classify_step_limit(best_values))


def minimise_rprop[T](
    objective: Callable[[Tensor], tuple[float, Tensor, T]],
    x: Tensor,
    step_size: float,
    tolerance: float,
    max_steps: int,
) -> SolverResult[T]:
    """Run Rprop (Riedmiller and Braun) until the predicted absolute decrease is below ``tolerance``.

    Steps use only the gradient's signs, so they tolerate inexact gradients and badly scaled coordinates.
    ``objective`` returns (value, gradient, payload), and the solution is the payload of the lowest value.
    """
    initial_x = x
    step_sizes = torch.full_like(x, step_size)
    previous_gradient = torch.zeros_like(x)
    best_value, gradient, best_payload = objective(x)
    status = Status.STEP_LIMIT
    for _ in range(max_steps - 1):
        gradient = gradient.nan_to_num()
        gradient_product = gradient * previous_gradient
        multipliers = torch.where(gradient_product > 0, 1.3, torch.where(gradient_product < 0, 0.5, 1))
        step_sizes = (step_sizes * multipliers).clamp(max=2.5 * step_size)
        # Freeze coordinates with a negligible predicted decrease, which would otherwise drift across plateaus.
        gradient = gradient * (gradient.abs() * step_sizes > tolerance / x.numel() / 2)
        new_x = (x - step_sizes * gradient.sign()).clamp(
            initial_x - _RPROP_MAX_DISPLACEMENT, initial_x + _RPROP_MAX_DISPLACEMENT
        )
        if (gradient * (x - new_x)).sum() < tolerance:
            status = Status.CONVERGED
            break
        x = new_x
        previous_gradient = gradient * (gradient_product >= 0)
        value, gradient, payload = objective(x)
        if value < best_value:
            best_value, best_payload = value, payload
    return SolverResult(best_payload, status if math.isfinite(best_value) else Status.NON_FINITE)


def minimise_adam(objective: Objective, x: Tensor, learning_rate: float, max_steps: int) -> SolverResult[Tensor]:
    """Run Adam (Kingma and Ba) with betas (0.9, 0.999), decaying ``learning_rate`` linearly to zero.

    It stops early if the value is not finite or falls to 1/1000 of the initial value, which indicates interpolation.
    """
    x = x.clone()
    first_moment = torch.zeros_like(x)
    second_moment = torch.zeros_like(x)
    for step in range(1, max_steps + 1):
        value, gradient = objective(x)
        if step == 1:
            stop_value = value / 1000
        if not stop_value < value < math.inf:
            return SolverResult(x, Status.CONVERGED if math.isfinite(value) else Status.NON_FINITE)
        first_moment.lerp_(gradient, 0.1)
        second_moment.lerp_(gradient.square(), 0.001)
        step_size = learning_rate * (1 - (step - 1) / max_steps) / (1 - 0.9**step)
        x.addcdiv_(first_moment, (second_moment / (1 - 0.999**step)).sqrt_().add_(1e-8), value=-step_size)
    return SolverResult(x, Status.STEP_LIMIT)
