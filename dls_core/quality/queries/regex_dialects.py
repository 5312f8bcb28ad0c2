"""A rule's RE2 pattern, rewritten to mean the same in Java and in PostgreSQL."""

import re
from collections.abc import Iterator

from dls_core.errors import InvalidInput

# In RE2 these hold ASCII only. The others count in more, or go by the server's locale.
_CLASSES = {
    r"\d": "0-9",
    r"\s": r"\t\n\f\r ",
    r"\w": "0-9A-Za-z_",
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:ascii:]": r"\u0000-\u007f",
    "[:blank:]": r"\t ",
    "[:cntrl:]": r"\u0000-\u001f\u007f",
    "[:digit:]": "0-9",
    "[:graph:]": "!-~",
    "[:lower:]": "a-z",
    "[:print:]": " -~",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\t-\r ",
    "[:upper:]": "A-Z",
    "[:word:]": "0-9A-Za-z_",
    "[:xdigit:]": "0-9A-Fa-f",
}
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\x..|\\."
_MEMBER = rf"\[:\^?[a-z]+:\]|{_ESCAPE}"
_PIECE = re.compile(
    rf"\\Q.*?(?:\\E|$)|\[\^?\]?(?:{_MEMBER}|[^\]])*\]|{_ESCAPE}|\(\?P?<\w+>|\(\?[-imsU]+[:)]|.", re.DOTALL
)
_ONE_CATEGORY = re.compile(r"\\[pP]\{[A-Z][a-z]?\}")


def for_java(pattern: str) -> str:
    """Rewrites a pattern from `fragments.matches` for Java, whose `$` also matches before a last newline."""
    # Only \n ends a line, and letter case goes by Unicode. In RE2, U changes only which match is found.
    pieces = (_for_java(piece) for piece in _pieces(pattern))
    return rf"(?du)\A(?:{''.join(pieces)})\z"


def for_postgres(pattern: str) -> str:
    pieces = list(_pieces(pattern))
    options = pieces.pop(0)[2:-1] if pieces and re.fullmatch(r"\(\?[is]+\)", pieces[0]) else ""
    spelled = {".": "." if "s" in options else r"[^\n]", r"\b": r"\y", r"\B": r"\Y", r"\z": r"\Z"}
    body = "".join(spelled.get(piece, piece) for piece in pieces)
    if any(re.match(r"\(\?[-imsU]", piece) or re.search(r"(?<!\\)\\[pPC]", piece) for piece in pieces):
        raise InvalidInput(
            r"On PostgreSQL a regex cannot use \p classes, nor flags other than (?i) or (?s) at its start. "
            "List the characters in brackets instead."
        )
    return f"{'(?i)' if 'i' in options else ''}^(?:{body})$"


def _for_java(piece: str) -> str:
    if re.match(r"\(\?[-imsU]", piece):
        return piece.replace("U", "")
    return re.sub(
        r"(?<!\\)(\\[pP]\{)(\w+\})",
        lambda found: found[0] if _ONE_CATEGORY.fullmatch(found[0]) else f"{found[1]}Is{found[2]}",
        piece,
    )


def _pieces(pattern: str) -> Iterator[str]:
    for piece in _PIECE.findall(pattern.removeprefix("^(?:").removesuffix(")$")):
        if piece.startswith(r"\Q"):
            yield from map(re.escape, piece[2:].removesuffix(r"\E"))
        elif piece.startswith("["):
            start = "[^" if piece.startswith("[^") else "["
            members = re.findall(f"{_MEMBER}|.", piece[len(start) : -1], re.DOTALL)
            yield f"{start}{''.join(map(_member, members))}]"
        elif piece.lower() in _CLASSES:
            yield f"[{'^' if piece.isupper() else ''}{_CLASSES[piece.lower()]}]"
        elif piece.startswith(("(?P<", "(?<")):
            yield "("
        else:
            yield _member(piece) if piece.startswith("\\") else piece


def _member(member: str) -> str:
    if member.startswith("[:^"):
        raise InvalidInput(
            f"On this connection a regex cannot use {member}. Write [^[:{member[3:]}] instead."
        )
    if member.startswith(r"\x"):
        return re.escape(chr(int(member[2:].strip("{}"), 16)))
    return f"\\{member}" if member in "[]&" else _CLASSES.get(member, member)
