"""The formats that a validity rule can name. The patterns mean the same in RE2, Java and PostgreSQL."""

_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
_IPV4 = f"({_OCTET}[.]){{3}}{_OCTET}"
_HEX = "[0-9A-Fa-f]"
_LABEL = r"[^\s.@/:?#,;<>()\[\]\\]+"
_WORD = r"[^\s.@:,;<>()\[\]\\]+"
_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MINUTE = "[T ]([01][0-9]|2[0-3]):[0-5][0-9]"
_SECOND = ":[0-5][0-9]([.][0-9]{1,9})?"
_OFFSET = "(Z|[+-][0-9]{2}(:?[0-9]{2})?)?"

DAY_OR_SECOND = f"{_DAY}({_MINUTE}{_SECOND}{_OFFSET})?"
MINUTE = f"{_DAY}{_MINUTE}{_OFFSET}"


def _ipv6() -> str:
    """An IPv6 regex: eight groups, where `::` stands for one or more and an IPv4 address for the last two."""
    group = f"{_HEX}{{1,4}}"
    forms = [f"({group}:){{7}}{group}", f"({group}:){{6}}{_IPV4}"]
    for before in range(8):
        start = f"({group}:){{{before}}}:" if before else "::"
        forms.append(f"{start}(({group}:){{0,{6 - before}}}{group})?" if before < 7 else start)
        if before <= 5:
            forms.append(f"{start}({group}:){{0,{5 - before}}}{_IPV4}")
    return "|".join(forms)


FORMATS = {
    "email": f"{_WORD}([.]{_WORD})*@{_LABEL}([.]{_LABEL})+",
    "url": rf"[Hh][Tt][Tt][Pp][Ss]?://([^\s/@]+@)?({_LABEL}([.]{_LABEL})*|\[[0-9A-Fa-f:.]+\])(:[0-9]{{1,5}})?"
    r"([/?#]\S*)?",
    "uuid": f"{_HEX}{{8}}(-{_HEX}{{4}}){{3}}-{_HEX}{{12}}",
    "ipv4": _IPV4,
    "ipv6": _ipv6(),
    "phone": "[+]?[(]?[0-9]([ ().-]{0,2}[0-9]){6,14}",
    "integer": "[+-]?[0-9]+",
    "decimal": "[+-]?([0-9]+([.][0-9]+)?|[.][0-9]+)",
    "date": _DAY,
    "timestamp": f"{_DAY}{_MINUTE}({_SECOND})?{_OFFSET}",
}
# These must also name a day that exists.
CALENDAR_FORMATS = frozenset({"date", "timestamp"})
