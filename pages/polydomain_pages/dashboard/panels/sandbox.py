"""The Sandbox page's parameter controls and charts."""

from polydomain.methods import METHODS
from polydomain_pages.analyses.weight_recovery import DISTANCE_METRIC, WeightRecovery
from polydomain_pages.dashboard.session import state
from polydomain_pages.dashboard.widgets import bindings, elements
from polydomain_pages.figures import sandbox, scores
from polydomain_pages.scenario.scenario import SANDBOX_LIMITS

VARIATION_SLIDERS = {
    "shared": (
        "Shared variation",
        "The size of the weights that all domains have in common. At 0 there are none. The larger it is beside the "
        "other two, the more alike the domains are.",
    ),
    "factor": (
        "Factor variation",
        "The size of the weights that go with a site or with a period. At 0, domains of one site or period are no "
        "more alike than any others. When it is large, methods that know the factors gain most.",
    ),
    "own": (
        "Own variation",
        "The size of the weights that each domain has to itself. At 0 site and period explain everything. When it is "
        "large, other domains have little to teach.",
    ),
    "noise": (
        "Noise",
        "The standard deviation of what is added to the target at random. At 0 a domain with enough rows can be "
        "solved exactly by itself. The more there is, the further every method is from the truth.",
    ),
}
ROW_COUNTS = (5, 10, 15, 20, 30, 40, 60, 100, 200, 500)


def render_parameter_control(name: str) -> None:
    """Render the control for the sandbox parameter ``name``, a key of ``SANDBOX_LIMITS``."""
    binding = bindings.bind_option("sandbox", name)
    if name == "rows":
        binding.select_slider(
            "Rows per domain",
            sorted({*ROW_COUNTS, state.get_scenario().sandbox.rows}),
            help="With fewer rows than features, a domain cannot be solved alone. With many, sharing matters little.",
        )
    elif name == "seed":
        binding.number_input("Seed", *SANDBOX_LIMITS[name], help="Draws other true weights and other rows.")
    else:
        title, help_text = VARIATION_SLIDERS[name]
        binding.slider(title, *SANDBOX_LIMITS[name], step=0.05, help=help_text)


def render_weight_distances(recovery: WeightRecovery) -> None:
    """Render each method's distance from the true weights."""
    elements.render_chart(
        scores.plot_score_bars(recovery.distances, DISTANCE_METRIC, ""), "Each method's distance from the true weights"
    )


def render_weight_comparison(recovery: WeightRecovery, method_key: str) -> None:
    """Render the true weights beside those that the method ``method_key`` fitted."""
    tables = {"True (simulated)": recovery.true_weights, METHODS[method_key].name: recovery.fitted_weights[method_key]}
    elements.render_chart(
        sandbox.plot_heat_map_pair(tables, "weight"), "The true weights of each domain beside the fitted ones"
    )
