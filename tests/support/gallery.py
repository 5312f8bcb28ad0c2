"""Rules from the gallery, for a table with the columns id, amount and day."""

from dls_core.quality.rules.gallery import Ask

_ANSWERS = {
    Ask.COLUMN: {"columns": ["id"]},
    Ask.NUMBER_COLUMN: {"columns": ["amount"]},
    Ask.TIME_COLUMN: {"columns": ["day"]},
    Ask.KEY_COLUMNS: {"columns": ["id", "day"]},
    Ask.VALUES: {"values": ["1"]},
    Ask.REGEX: {"regex": "[0-9]"},
    Ask.BETWEEN: {"between": ["1", None]},
    Ask.FORMAT: {"format": "integer"},
}


def filled_in(template):
    return template.rule(**{key: value for ask in template.asks for key, value in _ANSWERS[ask].items()})
