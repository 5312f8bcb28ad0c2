"""Jinja SQL in which a parameter is always one value or one name, whatever its text."""

import re
import secrets
from collections.abc import Mapping
from datetime import date, datetime, tzinfo
from decimal import Decimal
from typing import Any

import sqlglot
from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, Undefined, UndefinedError
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from dls_core.errors import InvalidInput
from dls_core.quality.monitors.time_expressions import expand
from dls_core.quality.queries.fragments import constant
from dls_core.quality.queries.typed_values import as_number

_TABLE_NAME = re.compile(r"\$\{\s*tableName\s*\}", re.IGNORECASE)
_MAX_STEPS = 100_000
_MAX_CHARACTERS = 1_000_000


def render_sql(
    sql: str,
    params: Mapping[str, object],
    at: datetime,
    tz: tzinfo,
    table: exp.Table | None = None,
    dialect: str = "duckdb",
) -> str:
    """Renders Jinja SQL, with each parameter quoted for the place where it stands.

    Jinja writes a marker for each value, and the SQL's tokens then show where each marker is.
    """
    markers = _Markers()
    if _TABLE_NAME.search(sql):
        if table is None:
            raise InvalidInput("${tableName} has no meaning outside a monitor. Write the table's name.")
        sql = _TABLE_NAME.sub(markers.add(table), sql)
    given = {
        name: expand(value, at, tz) if isinstance(value, str) else value for name, value in params.items()
    }
    text = _rendered(expand(sql, at, tz), given, markers)
    try:
        tokens = sqlglot.tokenize(text, read=dialect)
    except TokenError:
        raise InvalidInput(
            "The SQL cannot be read. Look for a quote or a comment that is not closed."
        ) from None
    pieces, position = [], 0
    for token in tokens:
        if markers.pattern.search(token.text):
            pieces += [text[position : token.start], markers.filled(token).sql(dialect)]
            position = token.end + 1
    # The markers that are left stand in comments.
    return markers.pattern.sub("?", "".join([*pieces, text[position:]])).strip()


class _Markers:
    def __init__(self) -> None:
        self._prefix = f"p{secrets.token_hex(8)}_"
        self._values: list[object] = []
        self.pattern = re.compile(rf"{self._prefix}(\d+)_")

    def add(self, value: object) -> str:
        if isinstance(value, Undefined):
            return str(value)
        if isinstance(value, str) and self.pattern.search(value):
            raise InvalidInput("A SQL template cannot print a macro or a block. Write that SQL in place.")
        self._values.append(value)
        return f"{self._prefix}{len(self._values) - 1}_"

    def filled(self, token: Token) -> exp.Expr:
        text = self.pattern.sub(lambda found: _text(self._values[int(found[1])]), token.text)
        if token.token_type is TokenType.STRING:
            return exp.Literal.string(text)
        if token.token_type is TokenType.VAR and (whole := self.pattern.fullmatch(token.text)):
            return _standing_alone(self._values[int(whole[1])])
        if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER):
            return exp.to_identifier(text, quoted=True)
        raise InvalidInput("A parameter can stand alone, in a name or in plain quotes, and nowhere else.")


def _text(value: object) -> str:
    return ".".join(part.name for part in value.parts) if isinstance(value, exp.Table) else str(value)


def _standing_alone(value: object) -> exp.Expr:
    if isinstance(value, exp.Table):
        return value
    if isinstance(value, list | tuple):
        return exp.Tuple(expressions=[_literal(each) for each in value] or [exp.Null()])
    if isinstance(value, str):
        number = as_number(value)
        return exp.to_identifier(value, quoted=True) if number is None else _literal(number)
    return _literal(value)


def _literal(value: object) -> exp.Expr:
    if value is None:
        return exp.Null()
    if isinstance(value, bool | str | date):
        return constant(value)
    number: Decimal | None = as_number(value)
    if number is None:
        raise InvalidInput("A parameter must be text, a finite number, a boolean, a date or a list of those.")
    # Two minus signs in a row would start a comment.
    return exp.paren(constant(number)) if number.is_signed() else constant(number)


class _Sandbox(SandboxedEnvironment):
    """A Jinja sandbox that also limits how much work a template can do."""

    intercepted_binops = frozenset({"*", "**"})
    steps = 0

    def call(__self, __context: Any, __obj: Any, *args: Any, **kwargs: Any) -> Any:
        result = super().call(__context, __obj, *args, **kwargs)
        __self.steps += len(result) if isinstance(result, range) else 1
        if __self.steps > _MAX_STEPS:
            raise InvalidInput(f"The SQL template takes more than {_MAX_STEPS:,} steps. Shorten its loops.")
        return result

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or not all(isinstance(each, int | float | Decimal) for each in (left, right)):
            raise InvalidInput("A SQL template can multiply only numbers, and has no powers.")
        return left * right


def _rendered(template: str, params: Mapping[str, object], markers: _Markers) -> str:
    sandbox = _Sandbox(undefined=StrictUndefined, finalize=markers.add)
    pieces, length = [], 0
    try:
        for piece in sandbox.from_string(template).generate(params):
            pieces.append(piece)
            if (length := length + len(piece)) > _MAX_CHARACTERS:
                raise InvalidInput(f"The SQL is longer than {_MAX_CHARACTERS:,} characters. Shorten it.")
    except TemplateSyntaxError as error:
        raise InvalidInput(f"The SQL template is wrong at line {error.lineno}: {error.message}") from None
    except UndefinedError as error:
        raise InvalidInput(f"The SQL template lacks a parameter: {error.message}.") from None
    except (TemplateError, ArithmeticError, TypeError, ValueError, LookupError, RecursionError) as error:
        raise InvalidInput(f"The SQL template cannot be filled in: {error}.") from None
    return "".join(pieces)
