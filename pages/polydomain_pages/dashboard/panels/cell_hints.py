"""The server side of grid_hints.js: how toggling each cell of Z would change the validation loss."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from polydomain.descriptors.matrix import Matrix
from polydomain.training.cell_toggles import ToggleEvaluator, supports_toggles
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import routes
from polydomain_pages.execution.fit_job import FitJob
from polydomain_pages.execution.split_cache import schedule_fit
from polydomain_pages.scenario.scenario import Scenario

_STATE_KEY = "cell hints"


class CellHints:
    """The hints for one fit. Each is computed when the browser first requests it, outside any script run."""

    def __init__(self, fit_job: FitJob, Z: Matrix) -> None:
        self.fit_job = fit_job
        self.Z = Z
        self.is_ready = False
        """Set by the page once the fit is cached, so that no hint competes with it."""
        self.path = routes.register_hint_source(self)
        self._loss_changes: dict[tuple[int, int], float] = {}

    def generate_hints(self, rows: slice, columns: slice) -> Iterator[tuple[int, int, float]]:
        """Yield (row, column, relative change of the loss) for the cells in ``rows`` and ``columns``."""
        get_evaluator = cache(self._build_evaluator)  # not stored, as it references the training rows
        for row, column in product(range(len(self.Z.rows))[rows], range(len(self.Z.domains))[columns]):
            if (row, column) not in self._loss_changes:
                evaluator = get_evaluator()
                with schedule_fit():
                    self._loss_changes[row, column] = evaluator.compute_loss_change(row, self.Z.domains[column])
            yield row, column, self._loss_changes[row, column]

    def _build_evaluator(self) -> ToggleEvaluator:
        training = self.fit_job.compute_outcome().trial.training
        return ToggleEvaluator(training, self.fit_job.recipe, self.fit_job.train_model(), self.Z)


def get_cell_hints(scenario: Scenario) -> CellHints | None:
    """Return this tab's hints for ``scenario``, or None if its recipe has none. This drops those of other fits."""
    widget_state = state.get_session().widget_state
    fit_job = FitJob.from_scenario(scenario)
    hints: CellHints | None = widget_state.get(_STATE_KEY)
    if hints is None or hints.fit_job != fit_job:
        hints = widget_state[_STATE_KEY] = CellHints(fit_job, scenario.z) if supports_toggles(scenario.recipe) else None
    return hints
