import os
from pathlib import Path

import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def samples():
    """The folder of real samples."""
    if "H2O_FORMER_SAMPLES" not in os.environ:
        pytest.skip("H2O_FORMER_SAMPLES is unset: real data may not be passed on, so none ships")
    return Path(os.environ["H2O_FORMER_SAMPLES"])
