import pytest
from support.elastic import ElasticJob


@pytest.fixture
def job(namespace):
    """Looks at the elastic job named `et`."""
    return ElasticJob(namespace, "et")
