"""The hash by which two deliveries with the same rows are recognised. Claims store it."""

import hashlib

from dls_core.formats.levels.level import PARENT, ParsedFile
from dls_core.profiling.columns import Chunks, map_columns, text_buffers
from dls_core.profiling.statistics.native_field import native_text


def rows_digest(parsed: ParsedFile) -> str:
    """Returns a hash of a file's rows in order, whatever its compression, encoding or delimiter."""
    columns = []
    for level in parsed.levels:
        named = {field.name.casefold(): field.column for field in level.fields}
        named |= {"": PARENT} if level.parent_path else {}
        digests = map_columns(_column_digests, map(level.column, named.values()), level.records)
        columns += [(level.path, name, *both) for name, both in zip(named, digests, strict=True)]
    return hashlib.sha256(repr(sorted(columns)).encode()).hexdigest()


def _column_digests(chunks: Chunks) -> tuple[str, str]:
    lengths, texts = hashlib.sha256(), hashlib.sha256()
    for chunk in map(native_text, chunks()):
        for array in filter(len, (chunk.fill_null("") if chunk.null_count else chunk).chunks):
            offsets, data = text_buffers(array)
            lengths.update((offsets[1:] - offsets[:-1]).data)
            texts.update(data.data)
    return lengths.hexdigest(), texts.hexdigest()
