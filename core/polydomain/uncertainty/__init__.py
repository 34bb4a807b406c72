"""Intervals from the posterior of a mixed model: for predictions, effects and curves."""
