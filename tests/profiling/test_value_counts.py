from collections import Counter
from random import Random

import pyarrow as pa
import pytest

from dls_core.profiling.statistics.value_counts import count_values, sketch_values

SHORT = ["", "\0", "a", "a\0", "a\0\0", "å", "ÿÿÿÿ", "日本", "1234567", "12345678", "12345679"]


@pytest.mark.parametrize("last", [[], ["123456788", "123456789"]])
def test_short_and_long_texts_are_counted_exactly_in_the_order_of_their_appearance(last):
    texts = [*Random(1).choices(SHORT, k=100_000), *last]
    whole = pa.array(texts)
    counted = count_values(whole[start : start + 11_000] for start in range(0, len(texts), 11_000))
    found = zip(counted.values.to_pylist(), counted.counts.tolist(), strict=True)
    assert list(found) == list(Counter(texts).items())


@pytest.mark.parametrize("kind", [pa.int64(), pa.float64(), pa.timestamp("us"), pa.string()], ids=str)
def test_the_sketch_estimates_evenly_spaced_values_and_counts_a_frequent_one(kind):
    whole = pa.concat_arrays([pa.arange(0, 300_000 * 1024, 1024), pa.repeat(0, 999)]).cast(kind)
    sketch = sketch_values(lambda: (whole[start : start + 70_000] for start in range(0, len(whole), 70_000)))
    assert sketch.is_estimate
    assert sketch.distinct == pytest.approx(300_000, rel=0.02)
    assert (sketch.frequent.values, sketch.frequent.counts.tolist()) == (whole[:1], [1000])
