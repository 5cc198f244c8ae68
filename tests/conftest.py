import os

import pytest

from gaze_fusion_ros.support.cache import cache_folder

# Humble's message classes always check their fields' types. Later ones do if this is set at import.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests, and the commands that they start, away from the user's models and cache."""
    with pytest.MonkeyPatch.context() as patch:
        if not os.environ.get("NUMBA_CACHE_DIR"):  # Compiled code is too slow to build each time.
            patch.setenv("NUMBA_CACHE_DIR", str(cache_folder()))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("GAZE_FUSION_MODELS", raising=False)
        yield


def refuse_skip(report):
    """CI installs all that the tests over DDS need, so there a skip means a broken install."""
    if report.skipped and report.nodeid.startswith("tests/nodes") and os.environ.get("CI"):
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))
