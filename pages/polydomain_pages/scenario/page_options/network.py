"""The options of the Network page."""

from dataclasses import dataclass

from polydomain.errors import InputError, require_choice
from polydomain_datasets.simulators.boundaries_2d import BOUNDARY_PROBLEMS

VIEWS = {"follow": "One example", "train": "Watch it train"}
LAYERS: dict[str, tuple[int, ...]] = {"none": (), "8": (8,), "32": (32,), "64": (64,), "32-32": (32, 32)}
PLANE_LAYERS = ("none", "8", "32")
PLANE_ENCODINGS = ("distributed+constant", "one-hot+constant", "one-hot")
MAX_EXAMPLE_NUMBER = 10**6


@dataclass(frozen=True)
class NetworkOptions:
    """Empty values select the page's default."""

    view: str = "follow"
    example: int = 1
    domain: str = ""
    """The label of the domain whose descriptor z is the input; by default the example's domain."""
    layers: str = "none"
    plane: str = "lines"
    """The key of a 2-D problem in ``BOUNDARY_PROBLEMS``. The fields below apply to it."""
    plane_z: str = "distributed+constant"
    plane_layers: str = "none"
    held_out_index: int = 5
    """The index of the held-out domain."""

    def __post_init__(self) -> None:
        require_choice("view", self.view, VIEWS)
        require_choice("hidden layers", self.layers, LAYERS)
        require_choice("problem", self.plane, BOUNDARY_PROBLEMS)
        require_choice("descriptor", self.plane_z, PLANE_ENCODINGS)
        require_choice("hidden layers", self.plane_layers, PLANE_LAYERS)
        require_choice("domain", self.held_out_index, range(len(BOUNDARY_PROBLEMS[self.plane].domains)))
        if not 1 <= self.example <= MAX_EXAMPLE_NUMBER:
            raise InputError(f"The example must be from 1 to {MAX_EXAMPLE_NUMBER:,}, not {self.example}.")
