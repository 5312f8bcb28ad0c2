"""The hash by which two deliveries with the same rows are recognised. Claims store it."""

import hashlib

from dls_core.formats.levels.level import PARENT, ParsedFile
from dls_core.profiling.columns import text_buffers
from dls_core.profiling.statistics.native_field import native_text


def rows_digest(parsed: ParsedFile) -> str:
    """Returns a hash of a file's rows in order, whatever its compression, encoding or delimiter."""
    columns = []
    for level in parsed.levels:
        named = {field.name.casefold(): field.column for field in level.fields}
        for name, column in (named | ({"": PARENT} if level.parent_path else {})).items():
            lengths, texts = hashlib.sha256(), hashlib.sha256()
            for chunk in level.column(column)():
                as_text = native_text(chunk)
                for array in filter(len, (as_text.fill_null("") if chunk.null_count else as_text).chunks):
                    offsets, data = text_buffers(array)
                    lengths.update(offsets[1:] - offsets[:-1])
                    texts.update(data)
            columns.append((level.path, name, lengths.hexdigest(), texts.hexdigest()))
    return hashlib.sha256(repr(sorted(columns)).encode()).hexdigest()
