"""Delivering files one at a time to shop/orders, and looking at what became of them."""

from itertools import count

from dls_core.actions.contracts import write_contract
from dls_core.actions.holds import review_hold, settle_hold
from dls_core.contracts.generation import generate
from dls_core.profiling.stored import from_rows
from dls_core.trace.files import find_file
from tests.support.feeds import STEWARD, drop, published_rows, work
from tests.support.worker import events

_serial = count(1)


def deliver(lake, content, name=None):
    """Returns the file as the trace has it."""
    name = name or f"orders_{next(_serial):05}"
    drop(lake, f"shop/{name}", content)
    work(lake)
    return traced(lake, name)


def traced(lake, name):
    landed = [event for event in events(lake) if event.file_name == name and event.step == "landing"]
    return find_file(lake, landed[-1].file_key)


def again(lake, file):
    return find_file(lake, file.file_key)


def put_contract(lake, contract, source=("shop", "orders")):
    write_contract(lake, STEWARD, *source, contract, append=False)


def generate_contract(lake):
    put_contract(lake, generate(stored.profile for stored in from_rows(lake.profiles.rows())))
    work(lake)


def table(lake, *columns, name="shop_orders"):
    return sorted(
        (tuple(row.get(column) for column in columns) for row in published_rows(lake, name)), key=str
    )


def choose(lake, file, words):
    """As a steward on the page: the first hold's fix with these words in its label or as its example."""
    review = review_hold(lake, STEWARD, file)
    (fix,) = (one for one in review.holds[0].fixes if words == one.example or words in one.label)
    settle_hold(lake, STEWARD, review, fix)
    work(lake)
    return again(lake, file)


def stored_text(lake):
    """All that the tables in `meta/` and the feeds' histories hold."""
    histories = (lake.store.read(one.key).decode() for one in lake.store.objects("meta/feeds"))
    return "\n".join([*(repr(meta.rows()) for meta in lake.meta_tables), *histories])
