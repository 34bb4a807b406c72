"""The stages of a model file, as docs/model-files.md describes them, and their conversion to and from models.

Never change a ``Key`` or an array's name, and give each new field a default, so that files of every earlier format
load. An optional part is a record that defaults to None, with a module of its own such as ``trees``.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from polydomain.descriptors.attributes import AttributeEncoder
from polydomain.descriptors.bases import Basis, Cyclic, Linear, Smooth
from polydomain.descriptors.encodings import Descriptor, Encoding
from polydomain.descriptors.matrix import Matrix
from polydomain.errors import InputError, require_choice
from polydomain.families import get_family
from polydomain.methods import ENCODINGS, METHODS
from polydomain.models.base import FittedModel
from polydomain.models.boosting import BoostingModel
from polydomain.models.fixed_effects import FixedEffectsModel
from polydomain.models.hybrid import HybridModel
from polydomain.models.hyperparameters import Hyperparameters
from polydomain.models.tensor import TensorModel
from polydomain.persistence.arrays import Arrays, check_condition, get_array
from polydomain.persistence.attributes import AttributesRecord
from polydomain.persistence.mixed_model import (
    PosteriorRecord,
    deserialise_curves,
    deserialise_posterior,
    serialise_curves,
    serialise_posterior,
)
from polydomain.persistence.trees import BlendRecord, TreesRecord, deserialise_trees, serialise_trees
from polydomain.preprocessing.features import FeatureEncoder
from polydomain.preprocessing.targets import ClassTargetEncoder, NumericTargetEncoder, TargetScales
from polydomain.utils.deserialisation import Key

ColumnName = str | int
Levels = tuple[str, ...]


@dataclass(frozen=True)
class TextFeatureRecord:
    column: Annotated[ColumnName, Key("column")]
    levels: Annotated[Levels, Key("levels")]


@dataclass(frozen=True)
class BasisRecord:
    factor: Annotated[ColumnName, Key("factor")]
    kind: Annotated[str, Key("kind")]
    size: Annotated[int, Key("size")] = 0
    """``Cyclic.harmonics`` or ``Smooth.bumps``."""
    period: Annotated[float, Key("period")] = 0.0


@dataclass(frozen=True)
class GeneratorRecord:
    """The descriptor and the selected hyperparameters of a ``TensorModel``."""

    method: Annotated[str, Key("method")]
    encoding: Annotated[str | None, Key("encoding")]
    """None if Z is an explicit ``Matrix``."""
    z_rows: Annotated[Levels, Key("z_rows")]
    z_domains: Annotated[tuple[Levels, ...], Key("z_domains")]
    bases: Annotated[tuple[BasisRecord, ...], Key("bases")]
    penalty: Annotated[float, Key("penalty")]
    ranks: Annotated[tuple[int, ...], Key("ranks")] = ()
    full_ranks: Annotated[tuple[int, ...], Key("full_ranks")] = ()
    sharing: Annotated[float | None, Key("sharing")] = None
    row_groups: Annotated[Levels, Key("row_groups")] = ()
    coefficient_scales: Annotated[dict[str, float], Key("slope_scales")] = field(default_factory=dict)
    intercept_scales: Annotated[dict[str, float], Key("intercept_scales")] = field(default_factory=dict)
    components: Annotated[Levels, Key("components")] = ()
    hidden_layer_count: Annotated[int, Key("hidden_layers")] = 0
    steps: Annotated[int, Key("steps")] = 0
    posterior: Annotated[PosteriorRecord | None, Key("posterior")] = None


@dataclass(frozen=True)
class StageRecord:
    """One fitted model: its feature and target encoders, and its generator (None for a reference model)."""

    numeric_columns: Annotated[tuple[ColumnName, ...], Key("numeric")]
    text_features: Annotated[tuple[TextFeatureRecord, ...], Key("text")]
    factors: Annotated[tuple[ColumnName, ...], Key("factors")]
    domains: Annotated[tuple[Levels, ...], Key("domains")]
    loss: Annotated[str, Key("loss")]
    classes: Annotated[tuple[str | int | float | bool, ...] | None, Key("classes")]
    is_single_target: Annotated[bool, Key("one_target")]
    generator: Annotated[GeneratorRecord | None, Key("generator")]
    target_factor: Annotated[ColumnName | None, Key("target_factor")] = None
    """The factor whose levels, ``target_levels``, are stacked targets with a scale each."""
    target_levels: Annotated[Levels, Key("target_levels")] = ()
    exposure: Annotated[ColumnName | None, Key("exposure")] = None
    attributes: Annotated[AttributesRecord | None, Key("attributes")] = None
    trees: Annotated[TreesRecord | None, Key("trees")] = None
    blend: Annotated[BlendRecord | None, Key("blend")] = None
    curves: Annotated[tuple[int, ...], Key("curves")] = ()
    """The index of each curve's feature in ``numeric_columns``."""


def serialise_column_name(column: Hashable) -> ColumnName:
    """Return the column name ``column`` as a JSON string or integer."""
    if isinstance(column, bool) or not isinstance(column, str | int | np.integer):
        raise InputError(f"A model can be saved only if its columns are named by text or whole numbers: {column!r}.")
    return str(column) if isinstance(column, str) else int(column)


def serialise_bases(bases: Mapping[Hashable, Basis]) -> tuple[BasisRecord, ...]:
    """Return one record for each factor in ``bases``."""
    records = []
    for factor, basis in bases.items():
        if type(basis) is Cyclic:
            records.append(
                BasisRecord(serialise_column_name(factor), "cyclic", int(basis.harmonics), float(basis.period))
            )
        elif type(basis) is Smooth:
            records.append(BasisRecord(serialise_column_name(factor), "smooth", int(basis.bumps)))
        elif type(basis) is Linear:
            records.append(BasisRecord(serialise_column_name(factor), "linear"))
        else:
            raise InputError(
                f"The basis for {factor!r} has the custom type {type(basis).__name__}, which a model file cannot hold."
            )
    return tuple(records)


def deserialise_bases(records: tuple[BasisRecord, ...]) -> dict[Hashable, Basis]:
    """Return the basis of each factor: the inverse of ``serialise_bases``."""
    bases: dict[Hashable, Basis] = {}
    for record in records:
        require_choice("basis", record.kind, ("cyclic", "smooth", "linear"))
        check_condition(record.size <= 10_000, f"a basis has size {record.size}, expected at most 10,000")
        if record.kind == "cyclic":
            bases[record.factor] = Cyclic(record.period, record.size)
        else:
            bases[record.factor] = Smooth(record.size) if record.kind == "smooth" else Linear()
    return bases


def serialise_stage(model: FittedModel) -> tuple[StageRecord, Arrays]:
    """Return the record of ``model`` and its arrays by name."""
    features, target = model.features, model.target
    linear_part = slice(features.linear_count)
    arrays = {"feature_centre": features.mean[linear_part], "feature_gain": features.inverse_scale[linear_part]}
    arrays |= {} if features.value_range is None else {"feature_range": features.value_range}
    scales = target.target_scales if isinstance(target, NumericTargetEncoder) else None
    if isinstance(target, ClassTargetEncoder):
        arrays["class_shares"] = target.class_frequencies
    else:
        arrays |= {"target_centre": target.centre, "target_scale": target.scale}
        arrays |= {} if target.maximum is None else {"target_maximum": target.maximum}
        arrays |= {} if scales is None else {"target_statistics": scales.statistics}
    if isinstance(model, FixedEffectsModel):
        arrays |= {"weights": model.weights, "penalty": np.array([model.selected_hyperparameters["penalty"]])}
        arrays |= {f"offsets.{factor_index}": offsets for factor_index, offsets in enumerate(model.offsets)}
        arrays |= {} if model.attribute_weights is None else {"attribute_weights": model.attribute_weights}
    trees = model.trees if isinstance(model, HybridModel) else model
    stage = StageRecord(
        numeric_columns=tuple(map(serialise_column_name, features.numeric_columns)),
        text_features=tuple(
            TextFeatureRecord(serialise_column_name(column), tuple(levels))
            for column, levels in features.levels.items()
        ),
        factors=tuple(map(serialise_column_name, model.factors)),
        domains=model.domains,
        loss=target.family.key,
        classes=tuple(target.names.tolist()) if isinstance(target, ClassTargetEncoder) else None,
        is_single_target=isinstance(target, ClassTargetEncoder) or target.is_1d,
        generator=_serialise_generator(model.tensor_model, arrays) if model.tensor_model else None,
        target_factor=serialise_column_name(model.factors[scales.factor_index]) if scales else None,
        target_levels=scales.levels if scales else (),
        exposure=None if target.exposure is None else serialise_column_name(target.exposure),
        attributes=AttributesRecord.from_encoder(model.attributes) if model.attributes else None,
        curves=serialise_curves(features.curves, arrays),
        trees=serialise_trees(trees, arrays) if isinstance(trees, BoostingModel) else None,
        blend=BlendRecord(model.tree_weight, model.error_ratio) if isinstance(model, HybridModel) else None,
    )
    return stage, arrays


def _serialise_generator(model: TensorModel, arrays: Arrays) -> GeneratorRecord:
    """Return the generator record of ``model``, and add its arrays to ``arrays``."""
    descriptor, hyperparameters = model.descriptor, model.settings
    arrays |= {"z": descriptor(descriptor.domains), "z_scales": model.row_scales, "generator": model.tensor}
    arrays |= {} if model.mixing is None else {"z_mixing": model.mixing}
    arrays |= {f"component.{name}": factor for name, factor in model.components.items()}
    arrays |= {f"layer.{layer_index}": layer for layer_index, layer in enumerate(model.layers)}
    return GeneratorRecord(
        method=model.method.key,
        encoding=descriptor.name if isinstance(descriptor, Encoding) else None,
        z_rows=descriptor.rows,
        z_domains=descriptor.domains,
        bases=serialise_bases(descriptor.bases) if isinstance(descriptor, Encoding) else (),
        penalty=hyperparameters.penalty,
        ranks=hyperparameters.ranks,
        full_ranks=model.full_ranks,
        sharing=hyperparameters.sharing,
        row_groups=model.row_groups,
        coefficient_scales=hyperparameters.scales,
        intercept_scales=hyperparameters.intercept_scales,
        components=tuple(model.components),
        hidden_layer_count=len(model.layers),
        steps=hyperparameters.steps,
        posterior=serialise_posterior(model.posterior, arrays) if model.posterior else None,
    )


def _deserialise_encoders(
    stage: StageRecord, arrays: Arrays
) -> tuple[FeatureEncoder, ClassTargetEncoder | NumericTargetEncoder]:
    """Return the feature encoder and the target encoder of ``stage``."""
    levels: dict[Hashable, list[str]] = {text.column: list(text.levels) for text in stage.text_features}
    names = [*stage.numeric_columns, *(text.column for text in stage.text_features), *stage.factors]
    check_condition(len(set(names)) == len(names), "a column is listed twice")
    check_condition(
        all(0 < len(set(column_levels)) == len(column_levels) for column_levels in levels.values()),
        "a text feature's 'levels' is empty or has duplicates",
    )
    check_condition(0 < len(set(stage.domains)) == len(stage.domains), "'domains' is empty or has duplicates")
    check_condition(
        {len(domain) for domain in stage.domains} == {len(stage.factors)},
        f"each of 'domains' must have {len(stage.factors)} levels, one per factor",
    )
    feature_count = len(stage.numeric_columns) + sum(map(len, levels.values()))
    mean, inverse_scale = (get_array(arrays, name, feature_count) for name in ("feature_centre", "feature_gain"))
    value_range = (
        get_array(arrays, "feature_range", 2, len(stage.numeric_columns)) if "feature_range" in arrays else None
    )
    features = FeatureEncoder(list(stage.numeric_columns), levels, mean, inverse_scale, value_range)
    features = deserialise_curves(stage.curves, arrays, features)
    if stage.classes is None:
        return features, _deserialise_numeric_target(stage, arrays)
    family = get_family(stage.loss, classify=True)
    class_frequencies = get_array(arrays, "class_shares", len(stage.classes))
    check_condition(
        len(class_frequencies) > 1 and class_frequencies.min() > 0,
        "array 'class_shares' must have at least two values, all positive",
    )
    has_text_labels = any(isinstance(name, str) for name in stage.classes)
    class_names = np.array(stage.classes, dtype=object if has_text_labels else None)
    return features, ClassTargetEncoder(family, class_names, class_frequencies)


def _deserialise_attributes(stage: StageRecord) -> AttributeEncoder | None:
    return stage.attributes.to_encoder(stage.factors) if stage.attributes else None


def _deserialise_numeric_target(stage: StageRecord, arrays: Arrays) -> NumericTargetEncoder:
    family = get_family(stage.loss, classify=False)
    centre = get_array(arrays, "target_centre", 1 if stage.is_single_target else None)
    maximum = get_array(arrays, "target_maximum", len(centre)) if "target_maximum" in arrays else None
    scales = None
    if stage.target_factor is not None:
        require_choice("target_factor", stage.target_factor, stage.factors)
        statistics = get_array(arrays, "target_statistics", 3, len(stage.target_levels) + 1)
        scales = TargetScales(stage.factors.index(stage.target_factor), stage.target_levels, statistics)
    scale = get_array(arrays, "target_scale", len(centre))
    return NumericTargetEncoder(family, centre, scale, stage.is_single_target, maximum, scales, stage.exposure)


def deserialise_stage(stage: StageRecord, arrays: Arrays) -> FittedModel:
    """The inverse of ``serialise_stage``."""
    trees = None
    if stage.trees:
        attributes = _deserialise_attributes(stage)
        trees = deserialise_trees(stage.trees, arrays, *_deserialise_encoders(stage, arrays), stage.factors, attributes)
    if blend := stage.blend:
        check_condition(trees or not blend.tree_weight, "'trees' is missing, but 'tree_weight' is not 0")
        return HybridModel(deserialise_tensor_model(stage, arrays), trees, blend.tree_weight, blend.error_ratio)
    if stage.generator:
        return deserialise_tensor_model(stage, arrays)
    return trees or _deserialise_fixed_effects(stage, arrays)


def _deserialise_fixed_effects(stage: StageRecord, arrays: Arrays) -> FixedEffectsModel:
    features, target = _deserialise_encoders(stage, arrays)
    C = len(target.base_scores)
    hyperparameters = {"penalty": float(get_array(arrays, "penalty", 1)[0])}
    levels = enumerate(zip(*stage.domains, strict=True))
    offsets = [
        get_array(arrays, f"offsets.{factor_index}", len(set(factor_levels)), C)
        for factor_index, factor_levels in levels
    ]
    weights = get_array(arrays, "weights", C, len(features.mean) + 1)
    attributes = _deserialise_attributes(stage)
    attribute_weights = get_array(arrays, "attribute_weights", len(attributes.rows), C) if attributes else None
    return FixedEffectsModel(
        features,
        target,
        stage.factors,
        stage.domains,
        hyperparameters,
        weights,
        offsets,
        attribute_weights,
        attributes=attributes,
    )


def deserialise_tensor_model(stage: StageRecord, arrays: Arrays) -> TensorModel:
    """The inverse of ``serialise_stage``, for a stage with a generator."""
    if (generator := stage.generator) is None:
        raise InputError("its generator is missing")
    require_choice("method", generator.method, METHODS)
    features, target = _deserialise_encoders(stage, arrays)
    B = len(generator.z_rows)
    check_condition(
        len(generator.row_groups) in (0, B), f"'row_groups' has length {len(generator.row_groups)}, expected 0 or {B}"
    )
    layers = []
    width = len(features.mean) + 1  # of the next layer's input, including the constant
    for layer_index in range(generator.hidden_layer_count):
        layers.append(get_array(arrays, f"layer.{layer_index}", None, width))
        width = len(layers[-1]) + 1
    for name in generator.components:
        check_condition(f"component.{name}" in arrays, f"array 'component.{name}' is missing")
    model = TensorModel(
        features=features,
        target=target,
        factors=stage.factors,
        domains=stage.domains,
        descriptor=_deserialise_descriptor(stage, generator, get_array(arrays, "z", B, len(generator.z_domains))),
        row_scales=get_array(arrays, "z_scales", B),
        method=METHODS[generator.method],
        settings=Hyperparameters(
            generator.penalty,
            generator.ranks,
            generator.sharing,
            scales=generator.coefficient_scales,
            intercept_scales=generator.intercept_scales,
            steps=generator.steps,
        ),
        full_ranks=generator.full_ranks,
        tensor=get_array(arrays, "generator", B, len(target.base_scores), width),
        components={name: arrays[f"component.{name}"] for name in generator.components},
        row_groups=generator.row_groups,
        mixing=get_array(arrays, "z_mixing", B, B) if "z_mixing" in arrays else None,
        layers=tuple(layers),
    )
    return deserialise_posterior(generator.posterior, arrays, model) if generator.posterior else model


def _deserialise_descriptor(stage: StageRecord, generator: GeneratorRecord, Z: np.ndarray) -> Descriptor:
    rows, domains = generator.z_rows, generator.z_domains
    check_condition(set(stage.domains) <= set(domains), "'z_domains' lacks one of 'domains'")
    if generator.encoding is None:
        return Matrix.of(rows, domains, Z)
    require_choice("encoding", generator.encoding, ENCODINGS)
    check_condition(domains == stage.domains, "'z_domains' differs from 'domains'")
    attributes = _deserialise_attributes(stage)
    encoding = Encoding(generator.encoding, stage.factors, domains, deserialise_bases(generator.bases), attributes)
    # If a release changes an encoding, comparing with the stored Z raises an error instead of predicting wrongly.
    check_condition(
        encoding.rows == rows and np.allclose(encoding(domains), Z, atol=1e-9),
        f"array 'z' or 'z_rows' does not match the encoding {generator.encoding!r}",
    )
    return encoding
