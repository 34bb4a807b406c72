"""Why an iterative solver stopped, and the warning for a final fit that did not converge."""

import warnings
from enum import Enum


class Status(Enum):
    """The reason that a solver stopped. Each value is its description in a warning."""

    CONVERGED = "it met its tolerance, or the limit of floating-point precision"
    NEARLY_CONVERGED = "it reached its step limit, but its last steps changed the objective very little"
    STEP_LIMIT = "it reached its step limit"
    NO_DESCENT = "the line search found no step that lowers the objective"
    NON_FINITE = "the objective or its gradient is not finite"


def warn_unless_converged(status: Status, solver_name: str, *, allow_step_limit: bool = False) -> None:
    """Issue scikit-learn's ``ConvergenceWarning``. Set ``allow_step_limit`` for a solver with a fixed step budget."""
    if status in (Status.CONVERGED, Status.NEARLY_CONVERGED) or (allow_step_limit and status is Status.STEP_LIMIT):
        return
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and most fits never need scikit-learn

    message = f"{solver_name} did not converge: {status.value}. The model may be inaccurate."
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
