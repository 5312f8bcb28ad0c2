"""The commands that re-trigger, skip, withdraw or purge files. They all take the same options."""

from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from dls_core.actions.file_actions.kinds import KINDS
from dls_core.actions.file_actions.purge import PURGE
from dls_core.cli.options import JsonOption, LakeOption, ReasonOption, YesOption
from dls_core.cli.output import (
    confirmed,
    confirmed_by_typing,
    print_json,
    print_table,
    progress_bar,
    say,
    say_forecast,
)
from dls_core.cli.trace_options import (
    FileKeyOption,
    FromOption,
    LastOption,
    LastSeenOption,
    SearchOption,
    SourcefileOption,
    SystemOption,
    ToOption,
    chosen_filters,
    lake_and_window,
)
from dls_core.cli.user import command_line_user
from dls_core.errors import InvalidInput, Unavailable

if TYPE_CHECKING:
    from dls_core.actions.retrigger import Plan
    from dls_core.lake.catalog.settings import ZoneNames
    from dls_core.lake.lake import Lake

commands = typer.Typer()

_LISTED = 20


def retrigger(
    context: typer.Context,
    start: FromOption = None,
    end: ToOption = None,
    last: LastOption = None,
    system: SystemOption = None,
    sourcefile: SourcefileOption = None,
    search: SearchOption = "",
    file_key: FileKeyOption = None,
    last_seen_on: LastSeenOption = None,
    location: LakeOption = None,
    as_json: JsonOption = False,
    yes: YesOption = False,
    reason: ReasonOption = "",
) -> None:
    from dls_core.actions.retrigger import plan_filtered
    from dls_core.actions.retrigger_sending import Result, apply_plan

    kind = KINDS[str(context.info_name).replace("-", "_")]
    takes_out = kind.takes_out
    if takes_out and not reason.strip():
        raise InvalidInput(f"{kind.title} needs a reason, for the action log. Give one with --reason.")
    verb = kind.name if takes_out else "send"
    lake, window = lake_and_window(location, start, end, last, file_key)
    filters = chosen_filters(lake, system, sourcefile, search, file_key, last_seen_on)
    with progress_bar("Reading the trace"):
        plan = replace(plan_filtered(lake, kind, window, filters), reason=reason)
    names = lake.settings().zone_names
    _show(plan, names, verb, list_files=not yes)
    if plan.triggers and takes_out:
        _show_tables(lake, plan)
    if plan.triggers and kind is PURGE:
        say(f"A purge changes nothing in {names.landing}. Delete these yourself:")
        for url in dict.fromkeys(trigger.url for trigger in plan.triggers):
            say(f"  {url}")
    if plan.triggers and (yes or _confirmed(verb, typed=kind is PURGE)):
        with progress_bar("Queueing batches") as progress:
            result = apply_plan(lake, command_line_user(), plan, progress)
        say(result.summary + (" A worker does the rest." if takes_out else ""))
    else:
        result = Result(plan.selected, 0, 0, len(plan.left_out), 0)
        say("Nothing was changed." + (f" Add --yes to {verb} them." if plan.triggers else ""))
    if as_json:
        print_json({name: value for name, value in vars(result).items() if name != "error"})
    if result.failed:
        cause = result.error or "The queue refused some of the messages."
        raise Unavailable(f"{cause} Run the command again; no row is published twice.")


for _kind in KINDS.values():
    _help = _kind.summary + " Needs --reason." * _kind.needs_reason
    commands.command(_kind.name.replace("_", "-"), help=_help)(retrigger)


def _show(plan: "Plan", names: "ZoneNames", verb: str, *, list_files: bool) -> None:
    say(f"{plan.kind.label(names)} ({plan.kind.route(names)}). Files to {verb}: {len(plan.triggers):,}.")
    if list_files and plan.triggers:
        headers = ("File key", "File name", "Route")[: 3 if verb == "send" else 2]
        sent = [(file.file_key, file.file_name, file.kind.route(names)) for file in plan.triggers[:_LISTED]]
        print_table(headers, [row[: len(headers)] for row in sent], to_stderr=True)
        _say_rest(len(plan.triggers))
    for heading, note, files in (
        ("Stays skipped", "Skipped, and so not published until they are restarted", plan.staying_skipped),
        ("Superseded", "Superseded by a later file, so a table may get the rows of both", plan.superseded),
    ):
        if files:
            say(f"{note}: {len(files):,}.")
            rows = [(file.file_key, file.file_name) for file in files[:_LISTED]]
            print_table((heading, "File name"), rows, to_stderr=True)
            _say_rest(len(files))
    if plan.left_out:
        left_out = [(file.file_key, file.file_name, file.reason) for file in plan.left_out[:_LISTED]]
        print_table(("Left out", "File name", "Reason"), left_out, to_stderr=True)
        _say_rest(len(plan.left_out))


def _show_tables(lake: "Lake", plan: "Plan") -> None:
    from dls_core.actions.rebuild import plan_withdrawal

    with progress_bar("Working out what changes"):
        forecasts = plan_withdrawal(lake, [trigger.file_key for trigger in plan.triggers])
    lines = [line for forecast in forecasts for line in forecast.lines]
    say("Tables:" if lines else "No table changes.")
    say_forecast(lines)


def _say_rest(total: int) -> None:
    if total > _LISTED:
        say(f"… and {total - _LISTED:,} more. `dls files` with the same options lists them all.")


def _confirmed(verb: str, *, typed: bool) -> bool:
    if typed:
        return confirmed_by_typing(verb, "This cannot be undone.")
    return confirmed(f"{verb.capitalize()} them?")
