"""Render and validate lesson templates: sandboxed Jinja, followed by ``[[term]]`` glossary tooltips."""

import html
import re
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np
from jinja2 import StrictUndefined, Template, TemplateSyntaxError, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from polydomain.errors import InputError, require_choice
from polydomain_pages.dashboard.lessons import template_context
from polydomain_pages.dashboard.widgets import elements
from polydomain_pages.text import phrases

Context = Mapping[str, template_context.ScenarioFacts]
Glossary = Mapping[str, str]

_TERM_PATTERN = re.compile(r"\[\[(?:([^\]|]+)\|)?([^\]|]+)\]\]")


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return phrases.join_with_and(list(map(_format_value, value)))
    if isinstance(value, float) and not isinstance(value, template_context.FormattedScore):
        return np.format_float_positional(value, 3, fractional=False, trim="-")
    return f"{value:,}" if type(value) is int else str(value)


def _build_environment(finalize: Callable[[object], str]) -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=finalize)
    environment.filters["percent"] = "{:.0%}".format
    environment.tests["close"] = np.allclose
    return environment


_TEXT_ENVIRONMENT = _build_environment(_format_value)
_MARKDOWN_ENVIRONMENT = _build_environment(lambda value: elements.escape_markdown(_format_value(value)))


@lru_cache(maxsize=1024)
def _compile_template(environment: ImmutableSandboxedEnvironment, source: str) -> Template:
    return environment.from_string(source)


def as_template(condition: str) -> str:
    """Wrap a Jinja expression in a template that renders as an empty string unless ``condition`` is true."""
    return f"{{% if {condition} %}}yes{{% endif %}}"


def render_text(source: str, context: Context) -> str:
    """Render ``source`` as one line of plain text, with whitespace collapsed."""
    return " ".join(_compile_template(_TEXT_ENVIRONMENT, source).render(context).split())


def render_markdown(source: str, context: Context, glossary: Glossary) -> str:
    """Render ``source`` as Markdown with a tooltip on each ``[[term]]``. Interpolated values are escaped."""

    def format_tooltip(match: re.Match[str]) -> str:
        definition = html.escape(get_definition(match[2], glossary))
        return f'<span class="pd-term" tabindex="0" data-meaning="{definition}">{match[1] or match[2]}</span>'

    return _TERM_PATTERN.sub(format_tooltip, _compile_template(_MARKDOWN_ENVIRONMENT, source).render(context))


def get_definition(term: str, glossary: Glossary) -> str:
    """Look up ``term``, ignoring case and a plural "s". Raise ``InputError`` if it is not in ``glossary``."""
    definitions = {name.casefold(): definition for name, definition in glossary.items()}
    normalised_term = " ".join(term.split()).casefold()
    if definition := definitions.get(normalised_term) or definitions.get(normalised_term.removesuffix("s")):
        return " ".join(definition.split())
    raise InputError(f"the glossary has no term “{term}”")


def validate_template(source: str, glossary: Glossary) -> None:
    """Raise ``InputError`` for invalid syntax or an unknown variable, fact or term, without rendering ``source``."""
    try:
        tree = _TEXT_ENVIRONMENT.parse(source)
        _compile_template(_TEXT_ENVIRONMENT, source)
    except TemplateSyntaxError as error:
        raise InputError(f"{error.message} in “{source.splitlines()[error.lineno - 1].strip()}”") from error
    for name in meta.find_undeclared_variables(tree):
        require_choice("name", name, ("start", "now"))
    for node in tree.find_all(nodes.Getattr):
        owner = node.node.node if isinstance(node.node, nodes.Call) else node.node
        is_fact_access = getattr(owner, "name", "") in ("start", "now") or getattr(owner, "attr", "") == "at"
        if is_fact_access and node.attr not in template_context.FACT_GETTERS:
            raise InputError(f"“{node.attr}” is no fact. Choose from: {', '.join(template_context.FACT_GETTERS)}")
    for _, term in _TERM_PATTERN.findall(source):
        get_definition(term, glossary)
