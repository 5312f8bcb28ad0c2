"""A rule's samples over time, against the thresholds that each was judged by."""

from collections.abc import Sequence
from datetime import datetime, timedelta, tzinfo

import plotly.graph_objects as go
import streamlit as st

from dls_core.quality.runs.history import ChartPoint
from dls_core.quality.runs.run import Verdict
from dls_core.ui.quality.quality_words import VERDICTS
from dls_core.ui.states import Tone

_SYMBOLS = {Verdict.RED: "x", Verdict.ORANGE: "diamond", Verdict.NO_BASELINE: "circle-open"}


def draw_samples(samples: Sequence[ChartPoint], shown_run: str, zone: tzinfo, key: str) -> None:
    """Charts `samples`, given oldest first, with a larger marker for that of `shown_run`."""
    points = [point for point in samples if point.value is not None]
    if not points:
        return
    times = [point.at.astimezone(zone).replace(tzinfo=None) for point in points]
    values = [float(point.value or 0) for point in points]
    margin = max((times[-1] - times[0]) / 40, timedelta(minutes=5))
    edges = [times[0] - margin, times[-1] + margin]
    course = go.Scatter(
        x=times,
        y=values,
        mode="lines",
        line={"color": Tone.NEUTRAL.chart_color, "width": 1},
        hoverinfo="skip",
        showlegend=False,
    )
    marks = [
        go.Scatter(
            name=word,
            x=[times[index] for index in chosen],
            y=[values[index] for index in chosen],
            mode="markers",
            marker={
                "color": tone.chart_color,
                "symbol": _SYMBOLS.get(verdict or Verdict.PASS, "circle"),
                "size": [13 if points[index].run_id == shown_run else 7 for index in chosen],
                "opacity": 1,
                "line": {"width": 0},
            },
        )
        for verdict, (word, tone, _) in VERDICTS.items()
        if (chosen := [index for index, point in enumerate(points) if point.verdict is verdict])
    ]
    layout = {
        "hovermode": "x unified",
        "showlegend": True,
        "margin": {"l": 0, "r": 0, "t": 30, "b": 0},
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1.02, "yanchor": "bottom"},
        "xaxis": {"range": edges, "fixedrange": True, "hoverformat": "%Y-%m-%d %H:%M"},
        "yaxis": {"fixedrange": True, "nticks": 5, "zeroline": False},
    }
    # The first and last thresholds run on to the edges, so that a single sample has a line too.
    limits = _thresholds([edges[0], *times, edges[1]], [points[0], *points, points[-1]])
    figure = go.Figure([*limits, course, *marks], layout)
    st.plotly_chart(figure, height=220, config={"displayModeBar": False}, key=key)


def _thresholds(times: list[datetime], points: list[ChartPoint]) -> list[go.Scatter]:
    lines = []
    for name, tone, bounds in (
        ("Orange beyond", Tone.WARNING, [point.orange_outside for point in points]),
        ("Red beyond", Tone.BAD, [point.red_outside for point in points]),
    ):
        sides = [[one.low for one in bounds], [one.high for one in bounds]]
        drawn = [side for side in sides if any(limit is not None for limit in side)]
        lines += [
            go.Scatter(
                name=name,
                x=times,
                y=side,
                mode="lines",
                line={"color": tone.chart_color, "width": 1.5, "dash": "dot", "shape": "hvh"},
                showlegend=side is drawn[0],
            )
            for side in drawn
        ]
    return lines
