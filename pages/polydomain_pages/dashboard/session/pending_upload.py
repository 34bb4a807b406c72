"""Apply uploaded tables and scenario files. The scenario does not change until an upload is usable."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from polydomain.errors import InputError
from polydomain_datasets.own import Ambiguous, Roles, find_clear_target, sheets, suggest
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.session.role_history import RoleHistory
from polydomain_pages.scenario import file_format
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.scenario import Scenario
from polydomain_pages.scenario.user_data import DataSource

_UNUSABLE_UPLOAD_KEY = "unusable upload"
_PENDING_SCENARIO_KEY = "pending scenario"


@dataclass(frozen=True)
class UploadStatus:
    """An uploaded file, its roles if it could be read, and the error if it is unusable."""

    source: DataSource
    roles: Roles | None = None
    error_message: str = ""
    ambiguity: tuple[str, dict[str, str]] | None = None
    """The name of the read option that resolves an ambiguous parse, and a description of each of its values."""
    data_config: DataConfig | None = None
    """The active configuration, or ``None`` if the file is unusable."""
    needs_target: bool = False
    """Whether the file was read, but has no clear target, so that the user must choose one."""


def get_upload_status() -> UploadStatus | None:
    """Return the status of the unusable upload if there is one, else of the active upload, else ``None``."""
    unusable_status: UploadStatus | None = state.get_session().widget_state.get(_UNUSABLE_UPLOAD_KEY)
    if unusable_status and not unusable_status.source.is_deleted:
        return unusable_status
    data_config = _get_upload_data_config()
    if data_config and data_config.source:
        return UploadStatus(data_config.source, data_config.effective_roles, data_config=data_config)
    return None


def _get_upload_data_config() -> DataConfig | None:
    scenario = state.get_session().get_upload_scenario()
    return scenario.data_config if scenario else None


def get_role_history() -> RoleHistory:
    """Return this tab's role history."""
    history: RoleHistory = state.get_session().widget_state.setdefault("role history", RoleHistory())
    return history


def _get_previous_roles() -> tuple[DataSource, Roles] | None:
    """Return the roles that were last shown, with their file. An unreadable file has none, and is skipped."""
    if (status := get_upload_status()) and status.roles:
        return status.source, status.roles
    data_config = _get_upload_data_config()
    return (data_config.source, data_config.effective_roles) if data_config and data_config.source else None


def apply_upload(
    source: DataSource, roles: Roles | None = None, update_function: Callable[[Scenario], Scenario] | None = None
) -> None:
    """Make ``source`` the scenario's data. On an ``InputError``, store it as the unusable upload instead.

    If ``roles`` is ``None``, the previous table's roles are transferred by column name, and the rest are inferred.
    ``update_function`` makes a further change of the scenario in the same edit.
    """
    previous = _get_previous_roles()
    state.get_session().widget_state[_UNUSABLE_UPLOAD_KEY] = None
    try:
        keeps_target = previous and not set(previous[1].targets).isdisjoint(source.table.columns)
        if not (roles or keeps_target or find_clear_target(source.table, source.table.columns)):
            state.get_session().widget_state[_UNUSABLE_UPLOAD_KEY] = UploadStatus(source, needs_target=True)
            return
        if not roles and previous:
            previous_source, previous_roles = previous
            roles = get_role_history().switch_table(previous_roles, previous_source.table, source.table)
        roles = roles or suggest(source.table)
        scenario = state.get_session().get_upload_scenario() or state.get_scenario()
        scenario = scenario.with_data_config(scenario.data_config.with_roles(source, roles))
    except InputError as error:
        ambiguity = (error.option, error.choices) if isinstance(error, Ambiguous) else None
        state.get_session().widget_state[_UNUSABLE_UPLOAD_KEY] = UploadStatus(source, roles, str(error), ambiguity)
    else:
        state.get_session().update_scenario(lambda _: update_function(scenario) if update_function else scenario)


def choose_target(source: DataSource, target: str) -> None:
    """Make ``source`` the scenario's data, with the roles that are suggested for ``target``."""
    try:
        roles = suggest(source.table, [target])
    except InputError as error:
        state.get_session().notices.append(str(error))
    else:
        apply_upload(source, roles)


def restore_unusable_upload() -> None:
    """After a reload, show the upload that could not be used, so that it can be corrected or removed."""
    session = state.get_session()
    has_upload_state = _UNUSABLE_UPLOAD_KEY in session.widget_state or _PENDING_SCENARIO_KEY in session.widget_state
    if not has_upload_state and (source := session.workspace.get_unusable_upload()):
        apply_upload(source)


def reread_upload(source: DataSource, **options: object) -> None:
    """Read ``source`` again, with the ``Reading`` fields in ``options`` replaced."""
    apply_upload(replace(source, reading=replace(source.reading, **options)))  # type: ignore[arg-type]


def _inherit_read_options(source: DataSource) -> DataSource:
    """Apply the previous file's sheet and reading options to ``source``, if they yield its targets and factors.

    A file of another name may follow other conventions, so automatic detection is tried first for it.
    """
    if not (previous := _get_previous_roles()):
        return source
    old_source, roles = previous
    required_columns = {*roles.targets, *roles.factors}.intersection(old_source.table.columns)
    with suppress(InputError):
        source = replace(source, sheet=old_source.sheet if old_source.sheet in sheets(source.path) else None)
    inherited = replace(source, reading=old_source.reading)
    for candidate in (inherited, source) if source.name == old_source.name else (source, inherited):
        with suppress(InputError):
            if required_columns <= set(candidate.table.columns):
                return candidate
    return source


def get_pending_scenario() -> file_format.SavedScenario | None:
    """Return the uploaded scenario whose table has not been uploaded yet, if any."""
    saved: file_format.SavedScenario | None = state.get_session().widget_state.get(_PENDING_SCENARIO_KEY)
    return saved


def clear_pending_scenario() -> None:
    """Discard the pending scenario."""
    state.get_session().widget_state[_PENDING_SCENARIO_KEY] = None


def _restore_scenario(saved: file_format.SavedScenario, source: DataSource | None) -> None:
    scenario, problems = saved.restore_scenario(source)
    state.get_session().update_scenario(lambda _: scenario)
    state.get_session().notices += problems
    state.get_session().widget_state[_UNUSABLE_UPLOAD_KEY] = None
    clear_pending_scenario()


def receive_table(name: str, content: bytes) -> None:
    """Store an uploaded table, and restore the pending scenario on it or else make it the scenario's data."""
    source = state.get_session().workspace.add_upload(name, content)
    if saved := get_pending_scenario():
        _restore_scenario(saved, source)
    else:
        apply_upload(_inherit_read_options(source))


def receive_scenario(name: str, content: bytes) -> None:
    """Restore an uploaded scenario file, or keep it pending until its table is uploaded."""
    saved = file_format.deserialise_scenario(content)
    status = get_upload_status()
    try:
        _restore_scenario(saved, status.source if status else None)
    except InputError:
        state.get_session().widget_state[_PENDING_SCENARIO_KEY] = saved
