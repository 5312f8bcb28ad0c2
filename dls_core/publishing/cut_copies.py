"""Recognising that an earlier delivery was only the start of this one, because its writer paused."""

import hashlib
from collections.abc import Iterable

from dls_core.lake.lake import Lake
from dls_core.lake.rows import Claim, Delivery
from dls_core.publishing.claims import order_of

_BLOCK_BYTES = 2**20


def cut_copy_of(lake: Lake, delivery: Delivery, same_path: Iterable[Claim]) -> Claim | None:
    """The delivery just before this one, if it held the same bytes and broke off in the middle of a line."""
    earlier = max(
        (one for one in same_path if order_of(one) < order_of(delivery)), key=order_of, default=None
    )
    if earlier is None or not 0 < earlier.size_bytes < delivery.size_bytes or delivery.raw_key is None:
        return None
    with lake.store.scratch() as scratch:
        lake.store.download(delivery.raw_key, scratch / "whole")
        with (scratch / "whole").open("rb") as whole:
            start = hashlib.sha256()
            while left := earlier.size_bytes - whole.tell():
                start.update(block := whole.read(min(left, _BLOCK_BYTES)))
                if not block:
                    return None
            around_the_cut = block[-1:] + whole.read(1)
    return earlier if start.hexdigest() == earlier.sha256 and not set(around_the_cut) & set(b"\r\n") else None
