from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from dls_core.profiling.statistics.hashing import hashes_of
from dls_core.profiling.statistics.value_counts import count_values

SHORT = ["", "\0", "a", "a\0", "a\0\0", "å", "日本", "1234567", "1234568"]


@pytest.mark.parametrize("last", [[], ["12345678", "12345679"]])
def test_short_and_long_texts_are_counted_exactly_in_the_order_of_their_appearance(last):
    texts = [*Random(1).choices(SHORT, k=100_000), *last]
    whole = pa.array(texts)
    counted = count_values(whole[start : start + 11_000] for start in range(0, len(texts), 11_000))
    found = zip(counted.values.to_pylist(), counted.counts.tolist(), strict=True)
    assert list(found) == list(Counter(texts).items())


def test_a_text_has_its_own_hash_whatever_stands_beside_it():
    texts = ["", *("x" * length + end for length in range(80) for end in "\0ab")]
    together = hashes_of(pa.array(texts)).tolist()
    assert together == [hashes_of(pa.array(["other", text])[1:])[0] for text in texts]
    assert len(set(together)) == len(texts)
