import pytest

from echosql.runtime.budget import Budget


@pytest.mark.parametrize(
    ("limit", "size"),
    [
        ("2GB", 2 * 10**9),
        ("1.5 gb", 15 * 10**8),
        ("900M", 9 * 10**8),
        ("1GiB", 2**30),
        (2**31, 2**31),
    ],
)
def test_a_memory_limit_is_read_as_people_write_it(limit, size):
    assert Budget.of(1, limit).memory == Budget.of(1, limit).runner.memory == size
