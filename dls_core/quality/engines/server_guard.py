"""Checks a user's SELECT for a database server, which has no sandbox of ours around it.

The check is of tokens, so that it holds also where sqlglot and the server would parse them differently.
"""

import re
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from dls_core.errors import InvalidInput
from dls_core.quality.engines.server_allow_lists import FUNCTIONS, SYNTAX
from dls_core.quality.queries.select_guard import parse_query

ONLY_TABLES = "may read only tables: no files, addresses or settings"
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_PREFIXED = (TokenType.RAW_STRING, TokenType.BYTE_STRING, TokenType.NATIONAL_STRING)


def guarded_select(sql: str, dialect: str) -> str:
    """The text to run: the tokens that were checked, without comments, hints or a closing semicolon."""
    query = parse_query(sql, dialect)
    left_out = (TokenType.SEMICOLON, TokenType.HINT)
    tokens = [token for token in sqlglot.tokenize(sql, read=dialect) if token.token_type not in left_out]
    _check_calls(sql, tokens, query, dialect)
    if dialect == "spark":
        for table in query.find_all(exp.Table):
            if any(is_path(part.name) for part in table.parts if isinstance(part, exp.Identifier)):
                raise InvalidInput(f"The SQL names a path, but it {ONLY_TABLES}. Name a table instead.")
    text, outside_quotes, end = "", "", 0
    for token in tokens:
        gap, written = " " * (token.start > end), sql[max(token.start, end) : token.end + 1]
        # Whether a backslash escapes a quote in these differs between readers.
        is_prefixed = token.token_type in _PREFIXED and not re.search(r"\\['\"]", written)
        is_quoted = is_prefixed or (token.token_type in _QUOTED and written[:1] in "'\"`")
        text += gap + written
        outside_quotes += gap + ("?" if is_quoted else written)
        end = token.end + 1
    if re.search(r"""/\*|--|[$\\'"`]|\b[uU]&""", outside_quotes):
        raise InvalidInput(
            "The SQL quotes text in a way that cannot be checked. Use plain quotes, "
            "and put a space before each comment."
        )
    return text.strip()


def is_path(name: str) -> bool:
    return bool(re.search(r"[/\\:*]", name))


def _check_calls(sql: str, tokens: list[Token], query: exp.Query, dialect: str) -> None:
    aliases = {alias.this.meta.get("start") for alias in query.find_all(exp.TableAlias) if alias.this}
    qualified = {token.start for dot, token in pairwise(tokens) if dot.token_type is TokenType.DOT}
    for token, following in pairwise(tokens):
        written = sql[token.start : token.end + 1].lower()
        if following.token_type is not TokenType.L_PAREN:
            if written == "using":
                raise InvalidInput(f"The SQL runs a script, but it {ONLY_TABLES}. Use SQL's own functions.")
            continue
        is_operator = written.isascii() and not re.search(r"[\w\"`]", written)
        if is_operator or token.start in aliases:
            continue
        name = written.split()[-1]
        if token.start in qualified or not (name in SYNTAX or name in FUNCTIONS[dialect]):
            raise InvalidInput(
                f"The SQL calls {token.text}, which is not allowed: it {ONLY_TABLES}. "
                "Use the engine's common functions, without a schema or quotes, or put the call in a view."
            )
