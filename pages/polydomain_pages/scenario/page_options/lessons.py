"""The options of the Lessons page."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LessonOptions:
    """The current lesson and step, and the user's progress."""

    name: str = ""
    """The open lesson; empty for the list of all."""
    step: int = 1
    loaded_step: str = ""
    """The last step whose initial scenario was loaded. If it is not the current step, the page loads that step's."""
    selected_option: int = 0
    """The 1-based number of the option selected for this step's question; 0 if there is none."""
    completed_steps: tuple[str, ...] = ()
    """The IDs ("lesson.step") of the answered questions and the passed challenges."""
