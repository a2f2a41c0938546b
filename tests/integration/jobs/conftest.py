import pytest
from support.jobs import TFJob


@pytest.fixture
def tfjob(tasks, namespace, image):
    return TFJob(tasks, namespace, image)
