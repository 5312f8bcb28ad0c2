"""Which past deliveries a contract would pass, and which it would flag."""

from collections import defaultdict
from dataclasses import dataclass

from dls_core.contracts.contract import Contract
from dls_core.contracts.deviations import Deviation, grouped
from dls_core.contracts.drafting.profile_outlines import outlines
from dls_core.lake.lake import Lake
from dls_core.profiling.browsing.profile_choice import Choice
from dls_core.profiling.browsing.profile_list import ListedProfile


@dataclass(frozen=True)
class Trial:
    profile: ListedProfile
    deviations: tuple[Deviation, ...]


def backtest(lake: Lake, choice: Choice, contract: Contract) -> list[Trial]:
    """Tests a contract on the chosen deliveries, except withdrawn ones. Flagged come first, then newest."""
    choice = choice.without_withdrawn()
    profiles = outlines(lake, choice)
    file_keys = list(profiles)
    found: dict[str, list[Deviation]] = defaultdict(list)
    for group in grouped(contract, profiles.values()):
        for position in group.deliveries:
            found[file_keys[position]].append(group.deviation)
    trials = [Trial(listed, tuple(found[listed.file_key])) for listed in choice.profiles]
    return sorted(trials, key=lambda trial: not trial.deviations)
