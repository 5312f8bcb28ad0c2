"""A feed whose files have no header has no names to be recognised by."""

import pytest

from tests.support.feeds import register
from tests.support.holds import deliver, table


@pytest.mark.slow
@pytest.mark.parametrize(
    "content", ["Service Unavailable, retry later\n", "id,name,amount\n", "3,30.5\n4,1.5\n"]
)
def test_mere_words_and_a_narrower_file_are_held(lake, content):
    register(lake, target={"method": "overwrite"})
    deliver(lake, "1,Ann,10.5\n2,Bo,20.5\n")
    assert deliver(lake, content).is_held
    assert table(lake, "column_2") == [("Ann",), ("Bo",)]
    assert deliver(lake, "5,Ed,1.5,new\n").published_at
