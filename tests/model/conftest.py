import pytest

import priorseg as ps
from priorseg.samples import PHANTOM_LABELS, phantom
from tests.phantoms import chest


@pytest.fixture(scope="session")
def abdomen():
    return ps.train([phantom(1), phantom(2)], labels={2: PHANTOM_LABELS[2], 3: PHANTOM_LABELS[3]})


@pytest.fixture(scope="session")
def slices():
    return ps.train([chest(seed) for seed in (1, 2, 3)], labels={200: "lungs", 210: "ring"})
