"""The cause of a failed publish: its error type, or else its text without what differs from file to file."""

from dls_core.lake.sql import literal

NO_CAUSE = "No error was recorded"

_NAMED = r"\b(column|field|table|file|key|schema|database|user|role|host|bucket|partition|constraint)"
_NOT_NAMES = (
    r"(is|was|has|had|does|did|not|no|too|can|cannot|could|must|already|of|in|for|to|and|or|name|type|size|"
    r"count|format|value|missing|empty|exists|mismatch|violation|\w+ed)\b"
)
# In this order. chr(31) stands for a blank that no name follows.
_REWRITES = (
    (r""""[^"]*"|\B'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’|\[[^\]]*\]""", "…"),
    (r"[^\s(),;:=]*(\d|[_/\\@]|\w\.\w)[^\s(),;:=]*|\b[a-f]{8,}\b", "…"),
    (rf"(?i){_NAMED} {_NOT_NAMES}", "\\1\x1f\\2"),
    (rf"(?i){_NAMED} \pL[\pL-]*", r"\1 …"),
    (r"…([\s,;:=.-]*…)+", "…"),
    (r"[\s\x1f]+", " "),
)


def cause_sql() -> str:
    """An expression on the columns of `publish_events`."""
    # A Python traceback ends with its message, and other stack traces begin with it.
    line = r"""if(starts_with(error, 'Traceback'), regexp_extract(error, '([^\n]+)\s*$', 1),
                  regexp_extract(error, '\S[^\n]*'))"""
    text = f"' ' || left({line}, 400) || ' '"
    for name in ("target_table", "sourcefile", "system"):
        for after in " :,":
            text = f"replace({text}, ' ' || coalesce({name}, '…') || '{after}', ' …{after}')"
    for pattern, replacement in _REWRITES:
        text = f"regexp_replace({text}, {literal(pattern)}, {literal(replacement)}, 'g')"
    return f"""case when trim(error_type) <> '' then trim(error_type)
                    when trim(error) <> '' then trim({text}, ' .') else '{NO_CAUSE}' end"""
