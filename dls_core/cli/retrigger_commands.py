"""Sending files through again. Every kind of re-trigger takes the same options."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from dls_core.cli.options import JsonOption, LakeOption
from dls_core.cli.output import print_json, print_table, progress_bar, say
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
from dls_core.errors import Unavailable

if TYPE_CHECKING:
    from dls_core.actions.retrigger import Plan
    from dls_core.lake.settings import ZoneNames

commands = typer.Typer()

_LISTED = 20


@commands.command("publish-anyway", help="Publish files that are held or blocked. Needs --reason.")
@commands.command("skip", help="Mark unpublished files as handled, without publishing them.")
@commands.command("restart", help="Publish files again from Trusted, also those that were skipped.")
@commands.command("recover", help="Send each unpublished file on from the latest zone that still holds it.")
@commands.command("load-trusted", help="Send files from Raw Archive to Trusted again, and onward.")
@commands.command("load-raw", help="Send files from Landing to Raw Archive again, and onward.")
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
    yes: Annotated[bool, typer.Option("--yes", help="Do it without asking.")] = False,
    reason: Annotated[str, typer.Option(help="Why, for the action log.")] = "",
) -> None:
    from dls_core.actions.retrigger import KINDS, plan_filtered
    from dls_core.actions.retrigger_sending import Result, apply_plan

    kind = KINDS[str(context.info_name).replace("-", "_")]
    lake, window = lake_and_window(location, start, end, last)
    filters = chosen_filters(lake, system, sourcefile, search, file_key, last_seen_on)
    with progress_bar("Reading the trace"):
        plan = replace(plan_filtered(lake, kind, window, filters), reason=reason)
    _show(plan, lake.settings().zone_names, list_files=not yes)
    if plan.triggers and (yes or _confirmed()):
        with progress_bar("Queueing batches") as progress:
            result = apply_plan(lake, command_line_user(), plan, progress)
        say(result.summary)
    else:
        result = Result(plan.selected, 0, 0, len(plan.left_out), 0)
        say("Nothing was changed." + (" Add --yes to send them." if plan.triggers else ""))
    if as_json:
        print_json({name: value for name, value in vars(result).items() if name != "error"})
    if result.failed:
        cause = result.error or "The queue refused some of the messages."
        raise Unavailable(f"{cause} Run the command again; no row is published twice.")


def _show(plan: "Plan", names: "ZoneNames", *, list_files: bool) -> None:
    say(f"{plan.kind.label(names)} ({plan.kind.route(names)}). Files to send: {len(plan.triggers):,}.")
    if list_files and plan.triggers:
        sent = [(file.file_key, file.file_name, file.kind.route(names)) for file in plan.triggers[:_LISTED]]
        print_table(("File key", "File name", "Route"), sent, to_stderr=True)
        _say_rest(len(plan.triggers))
    if skipped := plan.staying_skipped:
        say(f"Skipped, and so not published until they are restarted: {len(skipped):,}.")
        rows = [(file.file_key, file.file_name) for file in skipped[:_LISTED]]
        print_table(("Stays skipped", "File name"), rows, to_stderr=True)
        _say_rest(len(skipped))
    if plan.left_out:
        left_out = [(file.file_key, file.file_name, file.reason) for file in plan.left_out[:_LISTED]]
        print_table(("Left out", "File name", "Reason"), left_out, to_stderr=True)
        _say_rest(len(plan.left_out))


def _say_rest(total: int) -> None:
    if total > _LISTED:
        say(f"… and {total - _LISTED:,} more. `dls files` with the same options lists them all.")


def _confirmed() -> bool:
    return sys.stdin.isatty() and typer.confirm("Send them?", err=True)
