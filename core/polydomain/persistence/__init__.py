"""Serialisation of fitted estimators to model files."""

from polydomain.persistence.model_file import load_model, model_bytes, save_model

__all__ = ["load_model", "model_bytes", "save_model"]
