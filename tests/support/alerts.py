"""AlertStates, channels and a clock that moves on demand."""

from dataclasses import replace
from datetime import timedelta

from dls_core.alerts.problems import AlertState, Severity, Topic
from tests.support.events import NOW

HOSTILE = '<!channel> @all <at user_id="all"></at> [bank](https://evil.example) www.evil.example & co'


class Clock:
    def __init__(self, now=NOW):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


def alert_state(severity=Severity.CRITICAL, subject="orders", causes=(), **more):
    usual = AlertState(
        Topic.QUALITY, subject, severity, f"{subject} is off", "3 rows, expected < 2", "quality?table=t"
    )
    return replace(usual, causes=frozenset(causes), **more)


def set_channel(monkeypatch, name, **settings):
    for key, value in settings.items():
        monkeypatch.setenv(f"DLS_CHANNELS__{name}__{key}".upper(), str(value))


def stored_text(lake):
    return repr([table.rows() for table in lake.meta_tables])
