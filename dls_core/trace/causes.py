"""The cause of a failed publish: its error type, or else its message with file-specific parts removed."""

from dls_core.holds.hold import Cause
from dls_core.lake.sql import literal
from dls_core.publishing.failures import ErrorType

NO_CAUSE = "No error was recorded"
_WORDS: dict[str, str] = {
    ErrorType.VALUE_DOES_NOT_FIT: "A value does not fit its type",
    ErrorType.REBUILD_FAILED: "The table could not be rebuilt",
    ErrorType.TYPE_CONFLICT: "A field's type conflicts with its column",
    ErrorType.MISSING_COLUMN: "A key or partition field is missing",
    ErrorType.NULL_MERGE_KEY: "A merge key is empty",
    ErrorType.REPEATED_MERGE_KEY: "A merge key is repeated",
    ErrorType.BAD_SEQUENCE: "A sequence is empty, tied or not comparable",
    ErrorType.RESENT_WITH_OTHER_CONTENT: "Sent again with other content",
    ErrorType.FOREIGN_TABLE: "Something else has written to the table",
    ErrorType.MISSING_DATA_FILE: "The table has lost a data file",
    ErrorType.TARGET_UNAVAILABLE: "The target cannot be reached",
    ErrorType.BAD_CONNECTION: "The connection is set up wrongly",
    ErrorType.MISSING_PRIVILEGE: "The database user lacks a privilege",
    ErrorType.TARGET_REFUSED: "The database refused the change",
    ErrorType.TRUSTED_EXPIRED: "The parsed copy is gone",
    ErrorType.QUALITY_BLOCKED: "Blocked by a quality monitor",
    ErrorType.UNEXPECTED: "An unexpected error",
    Cause.UNRECOGNISED: "Held: unlike the earlier deliveries",
    Cause.MISSING_FIELD: "Held: a field is missing",
    Cause.NEW_FIELD: "Held: a field is new",
    Cause.BOTH_NAMES: "Held: a field came under two names",
    Cause.ENCODING: "Held: the encoding is in doubt",
    Cause.LAYOUT: "Held: the layout is in doubt",
    Cause.NUMBERS: "Held: numbers can be read in two ways",
    Cause.DATES: "Held: dates can be read in two ways",
    Cause.FUTURE_DATE: "Held: dated in the future",
    Cause.MARKER_TOTALS: "Held: the marker's totals differ",
    Cause.DUPLICATE: "Held: a copy of another delivery",
}

_NAMED = r"\b(column|field|table|file|key|schema|database|user|role|host|bucket|partition|constraint)"
_NOT_NAMES = (
    r"(is|was|has|had|does|did|not|no|too|can|cannot|could|must|already|of|in|for|to|and|or|name|type|size|"
    r"count|format|value|missing|empty|exists|mismatch|violation|\w+ed)\b"
)
# Applied in order. chr(31) stands for a blank that no name follows.
_REWRITES = (
    (r""""[^"]*"|\B'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’|\[[^\]]*\]""", "…"),
    (r"[^\s(),;:=]*(\d|[_/\\@]|\w\.\w)[^\s(),;:=]*|\b[a-f]{8,}\b", "…"),
    (rf"(?i){_NAMED} {_NOT_NAMES}", "\\1\x1f\\2"),
    (rf"(?i){_NAMED} \pL[\pL-]*", r"\1 …"),
    (r"…([\s,;:=.-]*…)+", "…"),
    (r"[\s\x1f]+", " "),
)


def cause_words(cause: str) -> str:
    """Returns a cause's readable label. Another pipeline's error type is returned unchanged."""
    return _WORDS.get(cause, cause)


def cause_sql(*, reads_messages: bool) -> str:
    """Returns a SQL expression that computes the cause from the columns of `publish_events`."""
    by_message = f"when trim(error) <> '' then {_general_message_sql()}" if reads_messages else ""
    return f"case when trim(error_type) <> '' then trim(error_type) {by_message} else {literal(NO_CAUSE)} end"


def _general_message_sql() -> str:
    # A Python traceback ends with its message, and other stack traces begin with it.
    line = r"""if(starts_with(error, 'Traceback'), regexp_extract(error, '([^\n]+)\s*$', 1),
                  regexp_extract(error, '\S[^\n]*'))"""
    text = f"' ' || left({line}, 400) || ' '"
    for name in ("target_table", "sourcefile", "system"):
        for after in " :,":
            text = f"replace({text}, ' ' || coalesce({name}, '…') || '{after}', ' …{after}')"
    for pattern, replacement in _REWRITES:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
    return f"trim({text}, ' .')"
