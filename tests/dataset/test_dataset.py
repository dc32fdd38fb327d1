import pytest

from idxkit import Dataset
from tests.helpers import assert_same
from tests.samples import DATASETS


@pytest.mark.parametrize("kind", DATASETS)
def test_pandas_and_back(kind):
    assert_same(Dataset.from_pandas(DATASETS[kind].to_pandas()), DATASETS[kind])
