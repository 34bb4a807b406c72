"""Encode a scenario as a URL query, and decode it. ``CODECS`` defines both directions.

Its keys are stored in users' links, scenario files and lessons, so they must never change.
"""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote_plus, urlencode

from polydomain.errors import InputError, format_list
from polydomain.evaluation.metrics import METRICS
from polydomain.methods import METHODS, MULTI_DOMAIN_METHODS, Recipe
from polydomain_pages.scenario.data_config import USER_DATA_KEY, DataConfig
from polydomain_pages.scenario.query_codecs import OMITTED as OMITTED
from polydomain_pages.scenario.query_codecs import (
    Codec,
    check_choice,
    check_range,
    format_flag,
    format_model_name,
    format_names,
    make_data_config_codec,
    make_option_codec,
    make_recipe_codec,
    make_sandbox_codec,
    make_scenario_codec,
    pack_json,
    pack_matrix,
    parse_flag,
    parse_model_name,
    parse_names,
    parse_number_or_auto,
    parse_train_fraction,
    read_attributes,
    read_dataset_key,
    read_held_out,
    read_rank,
    read_unseen,
    read_z,
    unpack_json,
    write_rank,
    write_unseen,
    write_z,
)
from polydomain_pages.scenario.scenario import (
    FORMAT_1_DEFAULT,
    HIDEABLE_CONTROLS,
    MAX_NOTES_LENGTH,
    MAX_PINS,
    MAX_REPEATS,
    MAX_TITLE_LENGTH,
    SANDBOX_METHODS,
    Pin,
    Scenario,
)

VERSION = "1"
MAX_QUERY_LENGTH = 14_000
"""Characters in the encoded query. Many HTTP servers reject a request whose URL and headers exceed 16 KiB."""
UPLOAD_KEY = "upload"


def _write_pins(scenario: Scenario) -> str:
    pin_scenarios = [(pin.name, replace(scenario, recipe=pin.recipe)) for pin in scenario.pins]
    return pack_json(
        [
            [name, {key: codec.write(pin_scenario) for key, codec in _RECIPE_CODECS.items()}]
            for name, pin_scenario in pin_scenarios
        ]
    )


def _read_pins(scenario: Scenario, text: str) -> Scenario:
    pins = []
    for name, fields in unpack_json(text)[:MAX_PINS]:
        pin_scenario = replace(scenario, recipe=Recipe())
        for key, codec in _RECIPE_CODECS.items():
            pin_scenario = codec.read(pin_scenario, fields[key])
        pins.append(Pin(str(name)[:80], pin_scenario.recipe))
    return replace(scenario, pins=tuple(pins))


_RECIPE_CODECS = {
    "method": make_recipe_codec("method", lambda text: check_choice("method", text, METHODS)),
    "z": Codec(write_z, read_z),
    "penalty": make_recipe_codec("penalty", parse_number_or_auto),
    "rank": Codec(write_rank, read_rank),
    "sharing": make_recipe_codec("sharing", parse_number_or_auto),
    "plain": make_recipe_codec("plain", parse_flag, format_flag),
}
# These determine the results, so they are written even at their defaults, which a later release may change.
_ALWAYS_WRITTEN_CODECS = {
    "data": Codec(lambda scenario: scenario.data_config.dataset_key, read_dataset_key),
    "target": Codec(
        lambda scenario: scenario.data_config.target,
        lambda scenario, text: scenario.with_data_config(scenario.data_config.with_target(text)),
    ),
    "factors": make_data_config_codec("factors", format_names, parse_names),
    "loss": make_data_config_codec("loss"),
    "split": make_data_config_codec("split"),
    "share": make_scenario_codec("train_fraction", parse_train_fraction),
    "seed": make_scenario_codec("seed", lambda text: check_range(int(text), 0, 10**6)),
    **_RECIPE_CODECS,
}
# Keys are decoded in this order: "z", for example, is validated against the domains that "factors" has set.
CODECS = _ALWAYS_WRITTEN_CODECS | {
    "smooth": make_data_config_codec("smooth", format_flag, parse_flag),
    "feature-curves": make_data_config_codec("curves", format_flag, parse_flag),
    "drop": make_data_config_codec("drop", format_names, parse_names),
    "pins": Codec(_write_pins, _read_pins),
    "methods": make_scenario_codec(
        "method_keys",
        lambda text: tuple(check_choice("method", key, MULTI_DOMAIN_METHODS) for key in parse_names(text)),
        ",".join,
    ),
    "repeats": make_scenario_codec("repeats", lambda text: check_range(int(text), 2, MAX_REPEATS)),
    "metric": make_scenario_codec("metric", lambda text: check_choice("metric", text, METRICS)),
    "verdict-on": make_scenario_codec("primary_method", parse_model_name, format_model_name),
    "class": make_scenario_codec("mapped_class", str),
    "curve": make_scenario_codec("show_learning_curve", parse_flag, format_flag),
    "hold": Codec(lambda scenario: pack_json(scenario.held_out), read_held_out),
    "zero-shot-share": make_scenario_codec("zero_shot_train_fraction", parse_train_fraction),
    "given": make_scenario_codec("given_row_count", lambda text: check_range(int(text), 0, 100)),
    "experiment": make_scenario_codec("experiment", str),
    "contrast": make_scenario_codec("contrast", lambda text: tuple(map(str, unpack_json(text))), pack_json),
    "attributes": Codec(
        lambda scenario: pack_matrix(scenario.attributes) if scenario.attributes else "", read_attributes
    ),
    "unseen": Codec(write_unseen, read_unseen),
    "sandbox-shared": make_sandbox_codec("shared"),
    "sandbox-factor": make_sandbox_codec("factor"),
    "sandbox-own": make_sandbox_codec("own"),
    "sandbox-noise": make_sandbox_codec("noise"),
    "sandbox-rows": make_sandbox_codec("rows"),
    "sandbox-seed": make_sandbox_codec("seed"),
    "sandbox-method": make_scenario_codec("sandbox_method", lambda text: check_choice("method", text, SANDBOX_METHODS)),
    "adapt-source": make_option_codec("adapt", "source"),
    "adapt-target": make_option_codec("adapt", "target"),
    "adapt-labelled": make_option_codec("adapt", "target_labels_per_class", int),
    "adapt-source-rows": make_option_codec("adapt", "source_labels_per_class", int),
    "adapt-per-domain": make_option_codec("adapt", "standardise_per_domain", bool),
    "adapt-classifier": make_option_codec("adapt", "classifier"),
    "adapt-methods": make_option_codec("adapt", "methods", tuple),
    "adapt-look": make_option_codec("adapt", "inspected_method"),
    "adapt-along": make_option_codec("adapt", "geodesic_position", float),
    "adapt-toy-method": make_option_codec("adapt", "toy_method"),
    "adapt-imbalance": make_option_codec("adapt", "imbalance", float),
    "adapt-covariate": make_option_codec("adapt", "covariate", float),
    "adapt-rotation": make_option_codec("adapt", "rotation", float),
    "views-data": make_option_codec("views", "dataset_key"),
    "views-first": make_option_codec("views", "first_view"),
    "views-second": make_option_codec("views", "second_view"),
    "views-first-columns": make_option_codec("views", "first_columns", tuple),
    "views-second-columns": make_option_codec("views", "second_columns", tuple),
    "views-share": make_option_codec("views", "train_fraction", float),
    "views-method": make_option_codec("views", "method"),
    "views-dimensions": make_option_codec("views", "dimensions"),
    "views-shrinkage": make_option_codec("views", "shrinkage"),
    "views-coupling": make_option_codec("views", "coupling"),
    "views-penalty": make_option_codec("views", "penalty"),
    "views-asking": make_option_codec("views", "query_view_index", int),
    "views-examples": make_option_codec("views", "example_set_index", int),
    "views-score": make_option_codec("views", "score"),
    "views-repeats": make_option_codec("views", "repeats", int),
    "network-view": make_option_codec("network", "view"),
    "network-example": make_option_codec("network", "example", int),
    "network-domain": make_option_codec("network", "domain"),
    "network-layers": make_option_codec("network", "layers"),
    "network-plane": make_option_codec("network", "plane"),
    "network-plane-z": make_option_codec("network", "plane_z"),
    "network-plane-layers": make_option_codec("network", "plane_layers"),
    "network-held-out": make_option_codec("network", "held_out_index", int),
    "lesson-name": make_option_codec("lesson", "name"),
    "lesson-step": make_option_codec("lesson", "step", int),
    "lesson-staged": make_option_codec("lesson", "loaded_step"),
    "lesson-guess": make_option_codec("lesson", "selected_option", int),
    "lesson-done": make_option_codec("lesson", "completed_steps", tuple),
    "title": make_scenario_codec("title", lambda text: text[:MAX_TITLE_LENGTH]),
    "notes": make_scenario_codec("notes", lambda text: text[:MAX_NOTES_LENGTH]),
    "extras": make_scenario_codec("optional_sections", parse_names, format_names),
    "slide": make_scenario_codec("slide_index", lambda text: check_range(int(text), 0, 100)),
    "hide": make_scenario_codec(
        "hidden_controls",
        lambda text: tuple(check_choice("control", key, HIDEABLE_CONTROLS) for key in parse_names(text)),
        format_names,
    ),
}


def encode_scenario(scenario: Scenario) -> dict[str, str]:
    """Return the query that restores ``scenario``. Keys outside ``_ALWAYS_WRITTEN_CODECS`` are omitted at defaults."""
    data_config = scenario.data_config
    is_smooth_by_default = bool(data_config.user_data and data_config.dataset.bases)
    default_scenario = Scenario(
        replace(data_config, smooth=is_smooth_by_default, drop=(), curves=False),
        scenario.train_fraction,
        primary_method=FORMAT_1_DEFAULT,
    )
    query = {key: codec.write(scenario) for key, codec in CODECS.items()}
    return {"v": VERSION} | {
        key: text
        for key, text in query.items()
        if key in _ALWAYS_WRITTEN_CODECS or text != CODECS[key].write(default_scenario)
    }


def build_url_query(scenario: Scenario) -> dict[str, str]:
    """Return a query of at most ``MAX_QUERY_LENGTH`` characters. For a user's table it holds only the upload ID."""
    if source := scenario.data_config.source:
        return {"v": VERSION, "data": USER_DATA_KEY, UPLOAD_KEY: source.upload_id}
    query = encode_scenario(scenario)
    while len(urlencode(query)) > MAX_QUERY_LENGTH:
        longest_key = max(query, key=lambda key: len(quote_plus(query[key])))
        query[longest_key] = OMITTED
    return query


def list_size_warnings(query: Mapping[str, str]) -> list[str]:
    """Return a sentence for each field that ``build_url_query`` has omitted from ``query``."""
    return [
        f"“{key}” is too large for a link, so it lasts only as long as this tab. A scenario file from Export holds it."
        for key, text in query.items()
        if text == OMITTED
    ]


def decode_scenario(
    query: Mapping[str, str], user_config: DataConfig | None = None, origin: str = "link"
) -> tuple[Scenario, list[str]]:
    """Return the scenario, and a message for each key that could not be decoded and so keeps its default.

    ``user_config`` supplies a user's table, which no query holds. ``origin`` names the query's source in messages.
    """
    user_config = user_config and replace(user_config, curves=False)  # the meaning of a query without the key
    scenario = Scenario(user_config, user_config.dataset.train_fraction) if user_config else Scenario.create_initial()
    if "v" in query:  # a link that is written by hand has no version, and gets the current default
        scenario = replace(scenario, primary_method=FORMAT_1_DEFAULT)
    problems = []
    if query.get("v", VERSION) != VERSION:
        problems.append(f"This {origin} comes from a newer polydomain, so parts of it may be missing.")
    elif unknown_keys := [key for key in query if key not in ("v", UPLOAD_KEY, *CODECS) and not key.startswith("utm_")]:
        problems.append(f"The {origin} has unknown fields, which were ignored: {format_list(unknown_keys)[:400]}.")
    for key, codec in CODECS.items():
        if query.get(key) == OMITTED and origin == "link":
            problems.append(f"The link's “{key}” could not be restored: it was too large for a link.")
        elif key in query:
            try:
                scenario = codec.read(scenario, query[key])
            except (ValueError, TypeError, LookupError, AttributeError, RecursionError, zlib.error) as error:
                reason = str(error)[:400] if isinstance(error, InputError) else "it is damaged"
                problems.append(f"The {origin}'s “{key}” could not be restored: {reason.rstrip('.')}.")
    return scenario, problems
