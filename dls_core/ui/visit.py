"""What every page starts from: the lake that all visitors share, who is looking, and the settings."""

import getpass
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import streamlit as st

from dls_core.lake.access import Actor, Role
from dls_core.lake.environment import read_environment
from dls_core.lake.lake import Lake, open_lake
from dls_core.lake.settings import Settings, ZoneNames


@dataclass(frozen=True)
class Visit:
    lake: Lake
    actor: Actor
    settings: Settings

    @property
    def zones(self) -> ZoneNames:
        return self.settings.zone_names

    @property
    def tz(self) -> ZoneInfo:
        return self.settings.tz


def current_visit() -> Visit:
    lake = shared_lake()
    return Visit(lake, current_actor(), lake.settings())


def shared_lake() -> Lake:
    return _opened(read_environment().lake)


def current_actor() -> Actor:
    """With no sign-in, only this machine can reach the console, and its one user is an admin."""
    return Actor(getpass.getuser(), Role.ADMIN)


@st.cache_resource(show_spinner=False)
def _opened(location: str) -> Lake:
    return open_lake(location)
