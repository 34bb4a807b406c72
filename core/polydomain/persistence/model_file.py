"""Saving and loading of model files: safetensors arrays with a JSON document in the header. Loading runs no code."""

import hashlib
import json
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy
from sklearn.utils.validation import check_is_fitted

from polydomain.descriptors.matrix import Matrix
from polydomain.errors import InputError
from polydomain.estimators import Estimator, MultiDomainClassifier, MultiDomainRegressor
from polydomain.persistence.arrays import Arrays
from polydomain.persistence.schema import (
    BasisRecord,
    ColumnName,
    StageRecord,
    deserialise_bases,
    deserialise_stage,
    deserialise_tensor_model,
    serialise_bases,
    serialise_column_name,
    serialise_stage,
)
from polydomain.utils.deserialisation import Key, deserialise_value, serialise_value
from polydomain.utils.files import write_file

FORMAT_VERSION = 2
"""The format that is written. Each format only adds optional keys and arrays, so one reader loads them all."""
_PARAMETER_BY_OPTION_KEY = {
    "method": "method",
    "penalty": "penalty",
    "rank": "rank",
    "sharing": "sharing",
    "curves": "curves",
    "hidden": "hidden",
    "plain": "plain",
    "loss": "loss",
    "scaling": "scaling",
    "components": "components",
    "zero_shot": "zero_shot",
    "rank_grid": "rank_grid",
    "folds": "folds",
}
"""The estimator parameter stored under each key of ``options``, so that the model can be fitted again."""


@dataclass(frozen=True)
class _Document:
    """The JSON document, except for its keys ``derivation`` and ``extra``."""

    columns: Annotated[tuple[ColumnName, ...], Key("columns")]
    has_named_columns: Annotated[bool, Key("named_columns")]
    encoding: Annotated[str | None, Key("encoding")]
    bases: Annotated[tuple[BasisRecord, ...], Key("bases")]
    seed: Annotated[int | None, Key("seed")]
    stages: Annotated[dict[str, StageRecord], Key("stages")]
    options: Annotated[dict[str, Any], Key("options")]


def save_model(estimator: Estimator, path: str | Path, extra: Any = None) -> None:
    """Write the fitted ``estimator`` to ``path``. ``extra`` is any JSON value, and is loaded as ``extra_``."""
    write_file(path, model_bytes(estimator, extra))


def model_bytes(estimator: Estimator, extra: Any = None) -> bytes:
    """Return the content of a model file. If ``extra`` is None, any ``estimator.extra_`` is stored."""
    if not isinstance(estimator, Estimator):
        raise InputError(
            f"estimator must be a MultiDomainRegressor or MultiDomainClassifier, got {type(estimator).__name__}."
        )
    check_is_fitted(estimator)
    models = {"model": estimator.model_, "zero_shot": estimator.zero_shot_model_}
    serialised_stages = {
        name: serialise_stage(stage_model) for name, stage_model in models.items() if stage_model is not None
    }
    arrays = {
        f"{name}.{key}": np.ascontiguousarray(array)
        for name, (_, stage_arrays) in serialised_stages.items()
        for key, array in stage_arrays.items()
    }
    document = _Document(
        columns=tuple(map(serialise_column_name, estimator._columns)),
        has_named_columns=hasattr(estimator, "feature_names_in_"),
        encoding=estimator.descriptor if isinstance(estimator.descriptor, str) else None,
        bases=serialise_bases(estimator.bases or {}),
        seed=int(estimator.random_state) if isinstance(estimator.random_state, Integral) else None,
        stages={name: stage for name, (stage, _) in serialised_stages.items()},
        options={key: getattr(estimator, parameter) for key, parameter in _PARAMETER_BY_OPTION_KEY.items()},
    )
    extra = getattr(estimator, "extra_", None) if extra is None else extra
    content = serialise_value(document) | {"derivation": estimator.derivation_, "extra": extra}
    try:
        text = json.dumps(content, allow_nan=False, default=_to_json_scalar)
    except (TypeError, ValueError) as error:
        raise InputError(f"The model's classes or its extra cannot be written as JSON: {error}.") from error
    return pack_file(text, arrays)


def pack_file(text: str, arrays: Arrays) -> bytes:
    """Return a file of the current format with the JSON ``text``, ``arrays`` and their checksum."""
    return safetensors.numpy.save(
        arrays, {"polydomain": str(FORMAT_VERSION), "json": text, "sha256": _compute_digest(text, arrays)}
    )


def _to_json_scalar(value: object) -> object:
    if isinstance(value, np.number | np.bool_):
        return value.item()
    raise TypeError(f"{type(value).__name__} is not JSON serialisable")


def _compute_digest(text: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(f"{name}:{arrays[name].dtype.str}:{','.join(map(str, arrays[name].shape))}:".encode())
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()


def unpack_file(data: bytes) -> tuple[str, Arrays]:
    """Return the JSON text and the arrays in ``data``, after verifying its format version and checksum."""
    try:
        arrays = safetensors.numpy.load(data)
        header_size = int.from_bytes(data[:8], "little")  # safetensors cannot read metadata from bytes
        metadata = json.loads(data[8 : 8 + header_size]).get("__metadata__") or {}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError("This is not a polydomain model file, or it is damaged or truncated.") from error
    if "polydomain" not in metadata:
        raise InputError("This safetensors file does not hold a polydomain model.")
    if metadata["polydomain"] not in map(str, range(1, FORMAT_VERSION + 1)):
        raise InputError(
            f"The model file has format {metadata['polydomain']:.20}, "
            f"and this polydomain reads formats 1 to {FORMAT_VERSION}. Update polydomain."
        )
    if metadata.get("sha256") != _compute_digest(metadata.get("json", ""), arrays):
        raise InputError("The model file is damaged: its content does not match its checksum.")
    return metadata.get("json", ""), arrays


def load_model(source: str | Path | bytes) -> Estimator:
    """Return the estimator in the model file ``source``, a path or the file's content."""
    try:
        data = source if isinstance(source, bytes) else Path(source).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"{source!s} cannot be read: {error.strerror}.") from error
    text, arrays = unpack_file(data)
    try:
        content = json.loads(text)
        if not isinstance(content, dict):
            raise InputError(f"the document cannot be {content!r:.40}")
        extra = content.pop("extra", None)
        derivation = content.pop("derivation", _find_derivation(extra))
        estimator = _build_estimator(deserialise_value(_Document, content), arrays).set_derivation(derivation)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"The model file is damaged: {str(error).rstrip('.')}.") from error
    estimator.extra_ = extra
    return estimator


def _find_derivation(extra: Any) -> Any:
    """Return the derivation of a file without that key, which ``polydomain fit`` stored in ``extra``."""
    derivation = extra.get("derivation") if isinstance(extra, dict) else None
    is_derivation = isinstance(derivation, dict) and derivation.keys() == {"columns", "reading", "task", "targets"}
    return derivation if is_derivation else None


def _convert_lists_to_tuples(value: object) -> object:
    return tuple(map(_convert_lists_to_tuples, value)) if isinstance(value, list) else value


def _build_estimator(document: _Document, arrays: Arrays) -> Estimator:
    def get_stage(name: str) -> tuple[StageRecord, Arrays]:
        if name not in document.stages:
            raise InputError(f"its stage '{name}' is missing")
        stage_arrays = {
            key.removeprefix(f"{name}."): array for key, array in arrays.items() if key.startswith(f"{name}.")
        }
        return document.stages[name], stage_arrays

    stage, stage_arrays = get_stage("model")
    stage_columns = [*stage.numeric_columns, *(text.column for text in stage.text_features), *stage.factors]
    stage_columns += [] if stage.exposure is None else [stage.exposure]
    if len(stage_columns) != len(document.columns) or set(stage_columns) != set(document.columns):
        raise InputError("'columns' does not match the features and factors of stage 'model'")
    zero_shot_model = deserialise_tensor_model(*get_stage("zero_shot")) if "zero_shot" in document.stages else None
    model = deserialise_stage(stage, stage_arrays)
    if zero_shot_model and (
        zero_shot_model.features.names != model.features.names or zero_shot_model.factors != model.factors
    ):
        raise InputError("the stages 'model' and 'zero_shot' have different features or factors")

    descriptor = model.tensor_model.descriptor if model.tensor_model else None
    explicit_matrix = descriptor if isinstance(descriptor, Matrix) else None
    estimator_class = MultiDomainRegressor if stage.classes is None else MultiDomainClassifier
    estimator = estimator_class(
        list(stage.factors) or None,
        descriptor=explicit_matrix or document.encoding,
        attributes=model.attributes.table if model.attributes else None,
        bases=deserialise_bases(document.bases) or None,
        exposure=stage.exposure,
        curves=False,  # format 1 has no such option
        random_state=document.seed,
    ).set_params(
        **{
            _PARAMETER_BY_OPTION_KEY[key]: _convert_lists_to_tuples(value)
            for key, value in document.options.items()
            if key in _PARAMETER_BY_OPTION_KEY
        }
    )
    estimator._columns = pd.Index(document.columns)
    estimator.n_features_in_ = len(document.columns)
    if document.has_named_columns:
        estimator.feature_names_in_ = np.array(document.columns, dtype=object)
    return estimator._set_fitted_models(model, zero_shot_model)
