"""Plain views of a parsed file."""


def column(level, name):
    return [value for batch in level.batches() for value in batch[name].to_pylist()]


def values(parsed):
    """`{path: {field: [value, ...]}}`."""
    return {
        level.path: {field.name: column(level, field.column) for field in level.fields}
        for level in parsed.levels
    }


def level_at(parsed, path):
    return next(level for level in parsed.levels if level.path == path)
