"""Words that programs write for a missing value. Among typed values they are nulls."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

# Not a dash or "nil", which in accounts mean zero.
NULL_WORDS = (
    "null",
    "(null)",
    "<null>",
    "\\n",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "-nan",
    "nat",
    "none",
)


def is_null_word(values: pa.StringArray) -> NDArray[np.bool_]:
    words = pc.ascii_lower(pc.utf8_trim_whitespace(values))
    found: NDArray[np.bool_] = pc.is_in(words, pa.array(NULL_WORDS)).to_numpy(zero_copy_only=False)
    return found
