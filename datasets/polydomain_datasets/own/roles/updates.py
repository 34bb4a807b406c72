"""Update roles for other targets or another version of the table, and keep every role that still applies."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from polydomain.errors import InputError, require_choice
from polydomain_datasets.own.roles.column_checks import find_column_warnings
from polydomain_datasets.own.roles.inference import should_classify, suggest
from polydomain_datasets.own.roles.schema import Roles, find_date_parts, is_numeric
from polydomain_datasets.own.table import Table


def ignore_columns(roles: Roles, table: Table, names: Collection[str]) -> Roles:
    """Ignore those of ``names`` that are features."""
    features = set(roles.list_features(table))
    return replace(roles, ignored=(*roles.ignored, *(name for name in table.columns if name in features & {*names})))


def change_targets(roles: Roles, table: Table, targets: Sequence[str]) -> Roles:
    """Set ``targets``. Ignored columns stay ignored, and features that leak a new target become ignored."""
    if not targets:
        raise InputError("Keep at least one target: add the new one, then remove the old.")
    for name in targets:
        require_choice("column", name, table.columns)
    classify = _infer_classify(table, targets)
    is_overridden = roles.classify != _infer_classify(table, roles.targets)
    if is_overridden and roles.targets[0] in targets:
        classify = roles.classify or _has_text(table, targets)
    changed = _restrict_roles(roles, table, tuple(targets), classify)
    changed.check_table(table)
    if not changed.factors:
        changed = _suggest_factors(changed, table)
    return ignore_columns(changed, table, _find_flagged_columns(changed, table) - _find_flagged_columns(roles, table))


def change_factors(roles: Roles, table: Table, factors: Sequence[str]) -> Roles:
    """Set ``factors``. An added one is binned if it is continuous, and the others keep their encodings."""
    added_factors = _remove_names(factors, roles.factors)
    suggested_bins = suggest(table, roles.targets, factors).binned if added_factors else ()
    return replace(
        roles,
        factors=tuple(factors),
        ignored=_remove_names(roles.ignored, factors),
        binned=(
            *(name for name in roles.binned if name in factors),
            *(name for name in suggested_bins if name in added_factors),
        ),
        smooth=tuple(name for name in roles.smooth if name in factors),
    )


def transfer_roles(roles: Roles, old_table: Table, table: Table) -> Roles:
    """Apply the ``roles`` of ``old_table`` to ``table`` by column name, and suggest roles for the other columns.

    A column that changed its type was misread on one side, so a role that was only suggested for it is not kept.
    """
    common = set(old_table.columns) & set(table.columns)
    retyped = {name for name in common if old_table.get_kind(name) != table.get_kind(name)}
    targets = tuple(name for name in roles.targets if name in common and table.get_kind(name) != "date")
    old_suggestion = _try_suggest(old_table) if retyped else None
    new_suggestion = _try_suggest(table) if old_suggestion and old_suggestion.targets == roles.targets else None
    if new_suggestion and new_suggestion.targets != targets and new_suggestion.targets[0] in retyped:
        return new_suggestion
    if not targets:
        if not common.intersection(roles.factors):
            return ignore_columns(suggest(table), table, roles.ignored)
        targets = suggest(table, drop=[name for name in roles.factors if name in common]).targets
    is_same_target = set(targets) <= set(roles.targets) - retyped
    transferred = _restrict_roles(
        roles, table, targets, roles.classify if is_same_target else _infer_classify(table, targets)
    )
    undecided = set(table.columns) - common
    undecided |= {name for name in retyped if old_suggestion and name in old_suggestion.ignored}
    transferred = replace(transferred, ignored=_remove_names(transferred.ignored, undecided))
    if not transferred.factors:
        transferred = _suggest_factors(transferred, table)
    if undecided:
        suggestion = suggest(table, targets, transferred.factors, classify=transferred.classify)
        unused = {*suggestion.ignored, suggestion.group, suggestion.time}
        codes = [name for name in suggestion.categories if name in undecided]
        transferred = replace(transferred, categories=(*transferred.categories, *codes))
        transferred = ignore_columns(transferred, table, undecided & unused)
    if not is_same_target:
        transferred = ignore_columns(transferred, table, _find_flagged_columns(transferred, table))
    return transferred


def _has_text(table: Table, names: Sequence[str]) -> bool:
    return any(table.get_kind(name) == "text" for name in names)


def _infer_classify(table: Table, targets: Sequence[str]) -> bool:
    """Text beside numbers is accepted as classes: it is the intermediate state when one replaces the other."""
    return _has_text(table, targets) or should_classify(table, targets)


def _restrict_roles(roles: Roles, table: Table, targets: tuple[str, ...], classify: bool) -> Roles:
    """Set the targets, and drop each other role whose column is a target, is absent or has the wrong type."""
    columns = set(table.columns) - set(targets)
    parts = set(find_date_parts(table, include_constant=True))
    factors = tuple(name for name in roles.factors if name in columns or name in parts)
    numeric_factors = [name for name in factors if is_numeric(table, name)]
    group = roles.group if roles.group in columns else None
    time = roles.time if roles.time in columns and table.get_kind(roles.time) != "text" else None
    is_split_possible = {"rows": True, "groups": group, "time": time, "days": time}[roles.split]
    restricted = replace(
        roles,
        targets=targets,
        classify=classify,
        factors=factors,
        ignored=tuple(name for name in roles.ignored if name in columns),
        group=group,
        time=time,
        split=roles.split if is_split_possible else "groups" if group else "rows",
        categories=tuple(name for name in roles.categories if name in table.columns),
        date_features=tuple(name for name in roles.date_features if name in parts),
        binned=tuple(name for name in roles.binned if name in numeric_factors),
        smooth=tuple(name for name in roles.smooth if name in numeric_factors),
    )
    return ignore_columns(restricted, table, [roles.time] if roles.time else [])


def _suggest_factors(roles: Roles, table: Table) -> Roles:
    suggestion = suggest(
        table, roles.targets, drop=roles.ignored, classify=roles.classify, group=roles.group, time=roles.time
    )
    factors = _remove_names(suggestion.factors, [roles.time])
    return replace(roles, factors=factors, binned=suggestion.binned, smooth=())


def _try_suggest(table: Table) -> Roles | None:
    try:
        return suggest(table)
    except InputError:
        return None


def _find_flagged_columns(roles: Roles, table: Table) -> set[str]:
    return {name for _, names, _ in find_column_warnings(table, roles.targets, roles.classify) for name in names}


def _remove_names(names: Iterable[str], removed: Collection[str | None]) -> tuple[str, ...]:
    return tuple(name for name in names if name not in removed)
