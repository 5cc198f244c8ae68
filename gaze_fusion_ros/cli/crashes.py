"""Names the library behind an unexpected exception."""

from importlib.metadata import packages_distributions, version
from traceback import walk_tb

from gaze_fusion_ros.errors import first_line


def crash_text(error: Exception) -> str:
    """Return the cause, the library that raised it, and a remedy."""
    cause = f"{type(error).__name__}: {first_line(error)}"
    owners = packages_distributions()
    modules = [frame.f_globals for frame, _ in walk_tb(error.__traceback__)]
    for module in reversed(modules):
        package = module.get("__name__", "").partition(".")[0]
        if package in owners and package != "gaze_fusion_ros":
            name = owners[package][0]
            return (
                f"{name} {version(name)} fails in {module.get('__file__')} ({cause}). With the "
                f"virtual environment active, run `pip install --upgrade {name}`."
            )
    return f"{cause}. Run `pip install .` in the checkout again, in a new virtual environment."
