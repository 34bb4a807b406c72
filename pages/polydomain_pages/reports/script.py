"""Generate a Python script that repeats a scenario's comparison and final model through the public API.

User-supplied names are inserted only through ``repr``, so they cannot inject code.
"""

from dataclasses import fields
from importlib.metadata import version
from pprint import pformat

from jinja2 import Environment, PackageLoader

from polydomain.descriptors.matrix import Matrix
from polydomain.methods import Recipe
from polydomain.utils.deserialisation import serialise_value
from polydomain_pages.analyses.comparison import Comparison


def _format_literal(value: object) -> str:
    if isinstance(value, Matrix):
        parts = (list(value.rows), list(value.domains), value.values.tolist())
        return "Matrix.of(\n" + "".join(f"        {_format_literal(part)},\n" for part in parts) + "    )"
    return pformat(value, width=110, compact=True, sort_dicts=False).replace("\n", "\n        ")


def _format_recipe(recipe: Recipe) -> str:
    """Return a constructor call with the method, and a keyword for each other field that is not at its default."""
    arguments = [repr(recipe.method)]
    for field in fields(recipe)[1:]:
        if (value := getattr(recipe, field.name)) != field.default:
            arguments.append(f"{field.name}={_format_literal(value)}")
    return f"Recipe({', '.join(arguments)})"


def render_script(comparison: Comparison, model_name: str) -> str:
    """Return the script's source code. ``model_name``, a key of ``comparison.recipes``, is the final model."""
    data_config = comparison.base_job.data_config
    environment = Environment(
        loader=PackageLoader("polydomain_pages.reports"), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters |= {"py": _format_literal, "recipe": _format_recipe}
    template = environment.get_template("script.py.jinja")
    return template.render(
        comparison=comparison,
        model_name=model_name,
        attributes=serialise_value(data_config.task.attributes),
        data_config=data_config,
        user_data=data_config.user_data,
        version=version("polydomain"),
    )
