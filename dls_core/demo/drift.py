"""How the sample business's sources have moved away from their contracts. Each function alters one record."""

from collections.abc import Callable
from random import Random
from typing import Any

Record = dict[str, Any]
Drift = Callable[[Record, Random], None]


def sell_by_the_metre(record: Record, dice: Random) -> None:
    record["lines"][-1]["quantity"] = dice.choice([0.5, 1.5, 2.5])


def fill_with_test_data(record: Record, _dice: Random) -> None:
    record["paid_at"] = "TEST"


def lose_the_date(record: Record, _dice: Random) -> None:
    del record["counted_on"]


def _add_channel(record: Record, dice: Random) -> None:
    record["channel"] = dice.choice(["web", "app", "store"])


def _add_loyalty(record: Record, dice: Random) -> None:
    record["customer"]["loyalty"] = {"tier": dice.choice(["base", "summit"]), "points": dice.randint(0, 900)}


def _add_entrances(record: Record, dice: Random) -> None:
    record.update({f"entrance_{number}": dice.randint(0, 30) for number in range(1, 5)})


def _drop_currency(record: Record, _dice: Random) -> None:
    del record["currency"]


def _lose_leading_zero(record: Record, _dice: Random) -> None:
    record["store"] = int(record["store"])


# All but the last deliver at midnight, so every kind of drift shows at any hour of the day.
BY_FEED: dict[str, tuple[Drift, ...]] = {
    "shop/orders": (_add_channel, _add_loyalty, _drop_currency),
    "payments/transactions": (_add_channel, _drop_currency),
    "warehouse/scans": (_lose_leading_zero,),
    "stores/footfall": (_add_entrances, _lose_leading_zero),
    "stores/sales": (_add_channel, _lose_leading_zero),
}
