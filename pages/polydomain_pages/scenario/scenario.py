"""The scenario: all of a user's selections, as one immutable value shared by all pages."""

from dataclasses import dataclass, field, replace

from polydomain.descriptors.encodings import Encoding
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, check_domain_count
from polydomain.errors import InputError
from polydomain.methods import MULTI_DOMAIN_METHODS, Recipe
from polydomain_datasets.catalogue import CATALOGUE
from polydomain_datasets.sandbox import Sandbox
from polydomain_pages.cache import cache_until_deleted
from polydomain_pages.scenario.data_config import DataConfig
from polydomain_pages.scenario.migration import Migration, MigrationState
from polydomain_pages.scenario.page_options.adaptation import AdaptationOptions
from polydomain_pages.scenario.page_options.lessons import LessonOptions
from polydomain_pages.scenario.page_options.network import NetworkOptions
from polydomain_pages.scenario.page_options.two_views import TwoViewOptions

MAX_Z_ROWS = 2200
MAX_ATTRIBUTES = 24
MAX_PINS = 8
MAX_REPEATS = 20
DEFAULT_RECIPE = Recipe("parametrised", rank="full")
"""Plain ``w = W z`` under ridge, so that editing Z alone leads to SDL, FEDA and Aggregation."""
DEFAULT_METHOD_KEYS = ("sdl", "aggregation", "learned", "hybrid", "dummies", "boosting")
USER_MODEL_NAME = "Your model"
FORMAT_1_DEFAULT = "format 1 default"
"""The ``primary_method`` of a stored link or scenario that names none. Those select Learned, or the user's model."""
MAX_TITLE_LENGTH = 200
MAX_NOTES_LENGTH = 5000
HIDEABLE_CONTROLS = {
    "data": "Data and target",
    "factors": "Factors",
    "share": "Training share",
    "split": "Loss, split and seed",
    "suggest": "Suggest Z",
    "model": "The model's form and hyperparameters",
    "pins": "Pins",
    "contest": "The methods and splits of a comparison",
    "pages": "The other pages",
}
"""The label of each control group that a link can hide. The keys are stored in URLs."""
SANDBOX_METHODS = ("sdl", "aggregation", "feda", "parametrised", "learned")
SANDBOX_LIMITS = {
    **dict.fromkeys(("shared", "factor", "own", "noise"), (0.0, 2.0)),
    "rows": (5, 500),
    "seed": (0, 10**6),
}
_PUBLIC_METHOD_NAMES = (USER_MODEL_NAME, *(method.name for method in MULTI_DOMAIN_METHODS.values()))
_PUBLIC_FIELDS = (
    "train_fraction",
    "seed",
    "method_keys",
    "repeats",
    "metric",
    "show_learning_curve",
    "zero_shot_train_fraction",
    "given_row_count",
    "experiment",
    "attributes",
    "unseen_classes",
    "sandbox",
    "sandbox_method",
    "lesson",
    "optional_sections",
    "slide_index",
    "hidden_controls",
)
"""The fields that cannot hold a name from a user's table. Any other is reset on a switch to catalogue data."""


@dataclass(frozen=True)
class Pin:
    """A named recipe that is saved for comparison."""

    name: str
    recipe: Recipe


@dataclass(frozen=True)
class Scenario:
    """The state of all pages. ``None`` and empty values select a page's default."""

    data_config: DataConfig
    train_fraction: float
    seed: int = 0
    recipe: Recipe = DEFAULT_RECIPE
    pins: tuple[Pin, ...] = ()
    method_keys: tuple[str, ...] = DEFAULT_METHOD_KEYS
    repeats: int = 10
    metric: str = ""
    primary_method: str = ""
    """The display name of the method or pin that the user has chosen; empty for the recommended model."""
    show_learning_curve: bool = False
    held_out: tuple[Domain, ...] | None = None
    zero_shot_train_fraction: float = 0.5
    """Separate from ``train_fraction``, because zero-shot prediction needs well-estimated training domains."""
    given_row_count: int = 0
    """The number of its training rows that each held-out domain gets back on Zero-shot."""
    experiment: str = ""
    contrast: tuple[str, ...] = ()
    """The activity maps' factor and its two levels."""
    mapped_class: str = ""
    """The class whose weights the activity maps show."""
    attributes: Matrix | None = None
    """The user's edited attribute matrix, with a column per class."""
    unseen_classes: tuple[str, ...] | None = None
    """The classes held out in zero-shot recognition."""
    sandbox: Sandbox = Sandbox()  # noqa: RUF009  (it is frozen)
    sandbox_method: str = "learned"
    adapt: AdaptationOptions = field(default_factory=AdaptationOptions)
    views: TwoViewOptions = field(default_factory=TwoViewOptions)
    network: NetworkOptions = field(default_factory=NetworkOptions)
    lesson: LessonOptions = field(default_factory=LessonOptions)
    title: str = ""
    notes: str = ""
    """Free text for the report and the slides."""
    optional_sections: tuple[str, ...] = ()
    """The keys of the report's optional sections."""
    slide_index: int = 0
    hidden_controls: tuple[str, ...] = ()
    """The keys of ``HIDEABLE_CONTROLS`` that the link's author has hidden."""
    edited_z: Matrix | None = field(default=None, compare=False, repr=False)
    """The last edited Z, retained while another descriptor is active. This field and those below are not serialised."""
    migration: MigrationState = field(default_factory=MigrationState, compare=False, repr=False)
    notices: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """Messages about selections that the last change discarded. The caller that applies it shows and clears them."""

    def __post_init__(self) -> None:
        if isinstance(self.recipe.descriptor, Matrix):
            object.__setattr__(self, "edited_z", self.recipe.descriptor)

    @classmethod
    def create_initial(cls, dataset_key: str = "bike") -> Scenario:
        """Return the default scenario of a catalogue dataset."""
        return cls(DataConfig.from_catalogue(dataset_key), CATALOGUE[dataset_key].train_fraction)

    def with_data_config(self, data_config: DataConfig) -> Scenario:
        """Change the data, and migrate every selection that stays valid. ``notices`` reports the others."""
        if not data_config.factors:
            raise InputError("Choose at least one factor: its levels are the domains.")
        check_domain_count(len(data_config.task.domains[1]), data_config.factors)
        old_config = self.data_config
        scenario = self
        if old_config.user_data and not data_config.user_data:
            scenario = self._remove_private_names()

        is_same_dataset = data_config.dataset_key == old_config.dataset_key
        is_same_grid = (data_config.factors, data_config.task.grid) == (old_config.factors, old_config.task.grid)
        if not (is_same_dataset and is_same_grid):
            scenario = Migration(scenario, data_config, MAX_Z_ROWS, MAX_PINS).migrate_choices()

        is_same_data = is_same_dataset and data_config.source == old_config.source
        if not is_same_data and self.train_fraction == old_config.dataset.train_fraction:
            scenario = replace(scenario, train_fraction=data_config.dataset.train_fraction)

        is_new_target = is_same_dataset and data_config.target != old_config.target
        if is_new_target and old_config.has_custom_loss and old_config.loss != data_config.loss:
            scenario = scenario.with_notice(
                f"The {old_config.loss} loss does not suit {data_config.target}, so it is {data_config.loss}."
            )
        if (self.attributes or self.unseen_classes is not None) and data_config.attributes != old_config.attributes:
            scenario = replace(scenario, attributes=None, unseen_classes=None).with_notice(
                "Your choices on Unseen classes were made for other classes. Undo on Explore brings them back."
            )
        return replace(scenario, data_config=data_config)

    def _remove_private_names(self) -> Scenario:
        """Reset each field that can hold a name from a user's table, since a link to catalogue data would carry it."""
        is_edited = isinstance(self.recipe.descriptor, Matrix)
        return Scenario(
            self.data_config,
            recipe=replace(self.recipe, descriptor=None) if is_edited else self.recipe,
            primary_method=self.primary_method if self.primary_method in _PUBLIC_METHOD_NAMES else "",
            adapt=replace(self.adapt, source="", target=""),
            views=replace(self.views, first_columns=(), second_columns=()),
            network=replace(self.network, domain=""),
            **{name: getattr(self, name) for name in _PUBLIC_FIELDS},
        )

    def with_notice(self, notice: str) -> Scenario:
        """Append ``notice`` to ``notices``."""
        return replace(self, notices=(*self.notices, notice))

    @property
    def named_pins(self) -> dict[str, Pin]:
        """The pins by display name, which is numbered so that it cannot collide with another pin's or a method's."""
        return {f"{number}. {pin.name}": pin for number, pin in enumerate(self.pins, start=1)}

    @property
    def verdict_pin(self) -> Pin | None:
        """The pin that ``primary_method`` names, if any."""
        return self.named_pins.get(self.primary_method)

    def with_pins(self, pins: tuple[Pin, ...], verdict_pin: Pin | None = None) -> Scenario:
        """Replace the pins, and point ``primary_method`` at ``verdict_pin``, by default its current pin."""
        scenario = replace(self, pins=pins)
        if not (verdict_pin := verdict_pin or self.verdict_pin):
            return scenario
        # Several pins may be equal, so prefer the identical object, and otherwise take the first.
        is_identical = {name: pin is verdict_pin for name, pin in scenario.named_pins.items() if pin == verdict_pin}
        return replace(scenario, primary_method=max(is_identical, key=is_identical.__getitem__, default=""))

    def remove_pin(self, index: int) -> Scenario:
        """Return a copy without the pin at ``index``, with a notice if that pin was the primary method."""
        scenario = self.with_pins(self.pins[:index] + self.pins[index + 1 :])
        if self.verdict_pin and not scenario.verdict_pin:
            return scenario.with_notice(
                f"The verdict was on the pin “{self.verdict_pin.name}”, so it returns to the default model. "
                "Undo brings both back."
            )
        return scenario

    def with_models_of(self, saved: Scenario) -> Scenario:
        """Restore the recipe and pins of ``saved``, and its ``primary_method`` if that was removed with a pin."""
        lost_pin = saved.verdict_pin if not self.primary_method and saved.verdict_pin not in self.pins else None
        return replace(self, recipe=saved.recipe).with_pins(saved.pins, lost_pin)

    def with_recipe(self, **changes: object) -> Scenario:
        """Replace fields of ``recipe``: the method, the descriptor or a hyperparameter."""
        return replace(self, recipe=replace(self.recipe, **changes))  # type: ignore[arg-type]

    def with_option(self, page: str, name: str, value: object) -> Scenario:
        """Set the field ``name`` of the options in the field ``page``, such as "sandbox" or "adapt", to ``value``."""
        return replace(self, **{page: replace(getattr(self, page), **{name: value})})

    @property
    def class_z(self) -> Matrix:
        """The active attribute matrix, with a column per class."""
        return self.attributes or self.data_config.attributes

    @property
    def z(self) -> Matrix:
        """The active descriptor as an explicit matrix, with a column for every combination of levels."""
        descriptor = self.recipe.descriptor or self.recipe.method_spec.encoding
        return descriptor if isinstance(descriptor, Matrix) else _encode_grid(self.data_config, descriptor)


@cache_until_deleted(maxsize=16)
def _encode_grid(data_config: DataConfig, encoding: str) -> Matrix:
    task = data_config.task
    return Encoding(encoding, task.factors, task.grid, task.bases, task.attribute_encoder).to_matrix()
