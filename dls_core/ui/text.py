"""Outsiders' text, made safe for each place that would read it as markup; and times as words."""

import html
import re
from datetime import datetime, tzinfo

_COMMAND = re.compile(r"(`dls [a-z -]+`)")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji, icons and arrows are looked for after escapes are undone, so these must be cut in two.
_FOUND_AFTER_PARSING = re.compile(
    r"(?<=:)(?=//|[\w+/-]+:)|(?<=www)(?=\.)|(?<=\S)(?=@)|(?<=[<-])(?=-)|(?<=-)(?=>)|(?<=[<>~])(?==)",
    re.IGNORECASE,
)
# Unlike a zero-width character, an empty span does not come along when the text is copied.
_EMPTY_SPAN = ":gray[]"


def as_markdown(text: object) -> str:
    """For st.markdown, captions, messages and the label of any widget. Gives one line."""
    pieces = _FOUND_AFTER_PARSING.split(" ".join(str(text).split()))
    return _EMPTY_SPAN.join(_PUNCTUATION.sub(r"\\\g<0>", piece) for piece in pieces)


def as_message(text: object) -> str:
    """Like `as_markdown`, but a `dls` command in backticks is shown as code."""
    parts = _COMMAND.split(str(text))
    spaced = [f"{' ' * part[:1].isspace()}{as_markdown(part)}{' ' * part[-1:].isspace()}" for part in parts]
    spaced[1::2] = parts[1::2]
    return "".join(spaced)


def as_html(text: object) -> str:
    """For st.html, in an element or a quoted attribute."""
    return html.escape(str(text))


def as_chart_label(text: object) -> str:
    """Plotly reads some HTML, `%{…}` templates and `$…$` formulas in its labels."""
    return html.escape(str(text), quote=False).replace("%", "&#37;").replace("$", "&#36;")


def wall_clock(moment: datetime, zone: tzinfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S}"
