"""The public data and networks beside the checkout. Tests that need them skip without."""

from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
DATA = SHARED / "data"
MODELS = SHARED / "models"

needs_reference_data = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference data is not in ../shared"
)
