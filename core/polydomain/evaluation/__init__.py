"""Train/test evaluation: trials, metrics, summaries and confidence intervals."""

from polydomain.evaluation.trial import Trial

__all__ = ["Trial"]
