import pytest

from thinktap_detectors import Settings
from thinktap_detectors.models import Models, ModelTier


@pytest.fixture(scope="session")
def tier():
    """The tier with the real default model, which is downloaded on first use."""
    pytest.importorskip("transformers", reason="the [models] extra is not installed")
    return ModelTier(Models(), Settings())
