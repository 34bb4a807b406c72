"""Baselines without adaptation, and FEDA (survey section 6), which is the multi-domain model on two domains."""

import numpy as np
import pandas as pd

from polydomain.adaptation.classifiers import compute_default_ridge, fit_classifier, fit_in_common_space
from polydomain.adaptation.data import AdaptationData
from polydomain.adaptation.mappings import AdaptationResult, Affine, DomainPipeline
from polydomain.adaptation.methods import AdaptationConfig
from polydomain.methods import Recipe
from polydomain.tasks import Task
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import TrainingSet


def fit_pooled(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise Eq. 3 on all labelled rows: the source's for ``source-only``, both domains' for ``naive``."""
    return fit_in_common_space(data, config, np.asarray, np.asarray)


def fit_target_only(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Minimise Eq. 3 on the labelled target rows."""
    return AdaptationResult.from_classifier(fit_classifier(data.target.labelled, data.target.y, data, config))


def fit_feda(data: AdaptationData, config: AdaptationConfig) -> AdaptationResult:
    """Fit an L2-regularised model to (x, x, 0) for source rows and (x, 0, x) for target rows (Eqs. 26 and 27).

    This uses the multi-domain ``feda`` method. It weights rows equally, like the original, only if the domains' sizes
    are very unequal.
    """
    X = data.stack_labelled()
    domain_labels = np.repeat(["source", "target"], [len(data.source.y), len(data.target.y)])
    task = Task(pd.DataFrame(X).assign(side=domain_labels), data.y, ("side",), True, "log", common_scale=True)
    training_set = TrainingSet(task, data.seed)
    # The multi-domain objective averages the loss over rows, and each descriptor z has |z|² = 2.
    default_ridge = 2 * compute_default_ridge(training_set.design) / len(X)
    model = fit_tensor_model(
        training_set, Recipe("feda", penalty="auto" if config.penalty == "auto" else config.penalty * default_ridge)
    )
    domain_weights = model.generate_unscaled_weights(model.descriptor(model.domains))
    if len(data.classes) == 2:
        # Convert the single log-odds output to one score per class.
        domain_weights = domain_weights * np.array([[-0.5], [0.5]])
    source, target = (DomainPipeline(Affine(weights[:, :-1].T, weights[:, -1])) for weights in domain_weights)
    return AdaptationResult(source, target)
