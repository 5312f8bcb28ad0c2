"""The options that choose a window and some of its files."""

from typing import TYPE_CHECKING, Annotated

import typer

from dls_core.lake.rows import Step

if TYPE_CHECKING:
    from dls_core.lake.lake import Lake
    from dls_core.trace.filters import Filters
    from dls_core.trace.window import Window

FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="TIME", help="ISO; in the lake's time zone unless it has an offset."),
]
ToOption = Annotated[str | None, typer.Option("--to", metavar="TIME", help="Not included. Default: now.")]
LastOption = Annotated[
    str | None, typer.Option("--last", metavar="SPAN", help="90m, 24h (the default), 7d, today, yesterday.")
]
SystemOption = Annotated[list[str] | None, typer.Option("--system", help="Repeat it for several.")]
SourcefileOption = Annotated[
    list[str] | None, typer.Option("--sourcefile", help="NAME or SYSTEM/NAME. Repeat it for several.")
]
SearchOption = Annotated[
    str, typer.Option("--search", help="Part of a source file, file key, file name or landing URL.")
]
FileKeyOption = Annotated[list[str] | None, typer.Option("--file-key", help="Repeat it for several.")]
LastSeenOption = Annotated[
    list[Step] | None, typer.Option("--last-seen-on", case_sensitive=False, help="The furthest step reached.")
]


def lake_and_window(
    location: str | None, start: str | None, end: str | None, last: str | None
) -> tuple["Lake", "Window"]:
    from dls_core.lake.lake import open_lake
    from dls_core.trace.window import parse_window

    lake = open_lake(location)
    return lake, parse_window(start, end, last, lake.clock(), lake.settings().tz)


def chosen_filters(
    systems: list[str] | None,
    sourcefiles: list[str] | None,
    search: str,
    file_keys: list[str] | None,
    last_seen_on: list[Step] | None,
) -> "Filters":
    from dls_core.trace.filters import Filters

    return Filters(
        systems=tuple(systems or ()),
        sourcefiles=tuple(sourcefiles or ()),
        search=search,
        file_keys=tuple(file_keys or ()),
        last_seen_on=tuple(last_seen_on or ()),
    )
