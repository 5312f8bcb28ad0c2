"""A YAML file as plain values, with the line of each.

Every value stays the text that was typed, and the models convert it. YAML's own guesses would make a
system called `no` false, `16:00` the number 960 and `007` seven.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dls_core.config.validation_errors import FieldError, Place
from dls_core.errors import InvalidInput

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"
# An alias may contain itself, or multiply a short file.
_DEEPEST, _MOST_VALUES = 20, 1_000_000


@dataclass
class YamlDocument:
    path: Path
    values: object = None
    field_errors: list[FieldError] = field(default_factory=list)
    lines: dict[Place, int] = field(default_factory=dict)

    def line_of(self, place: Place) -> int:
        """The line number of a value. For a missing key, that of its nearest parent."""
        return self.lines.get(place) or (self.line_of(place[:-1]) if place else 1)


def read_yaml(path: Path) -> YamlDocument:
    try:
        root = yaml.compose(path.read_bytes(), _LOADER)
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, [error.context, error.problem]))
        raise InvalidInput(
            f"{path}, line {line}: this is not valid YAML ({cause}). Indent with spaces, and put quotes "
            "around a value that starts with *, %, [ or another sign."
        ) from None
    except yaml.YAMLError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    document = YamlDocument(path)
    document.values = _value(root, (), document) if root else None
    return document


def _value(node: yaml.Node, place: Place, document: YamlDocument) -> object:
    if len(place) > _DEEPEST or len(document.lines) > _MOST_VALUES:
        raise InvalidInput(
            f"{document.path} nests more than {_DEEPEST} deep or holds more than {_MOST_VALUES:,} values. "
            "Check its aliases."
        )
    document.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, (*place, index), document) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return node.value
    values = {}
    for name, (key, value) in _pairs(node, place, document).items():
        document.lines.setdefault((*place, name), key.start_mark.line + 1)
        if value.tag != _NULL:
            values[name] = _value(value, (*place, name), document)
    return values


def _pairs(node: yaml.MappingNode, place: Place, document: YamlDocument) -> dict[str, list[yaml.Node]]:
    seen: dict[str, int] = {}
    for key, _ in node.value:
        name, line = str(key.value), key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarNode):
            raise InvalidInput(f"{document.path}, line {line}: a key must be a word. Put quotes around it.")
        if name in seen and key.tag != _MERGE:
            document.lines[(*place, name)] = line
            document.field_errors.append(FieldError((*place, name), f"this key is also on line {seen[name]}"))
        seen[name] = line
    # Merging changes the nodes, and an alias may lead to them again.
    try:
        merged = _copied(node)
        yaml.constructor.SafeConstructor().flatten_mapping(merged)
    except (yaml.YAMLError, RecursionError):
        document.field_errors.append(FieldError((*place, "<<"), "this must name other keys and values"))
        return {}
    return {str(key.value): [key, value] for key, value in merged.value}


def _copied(node: yaml.Node) -> Any:
    """Copies a YAML node and the nodes that its merge keys (`<<`) refer to."""
    if isinstance(node, yaml.SequenceNode):
        return yaml.SequenceNode(node.tag, [_copied(item) for item in node.value])
    if isinstance(node, yaml.MappingNode):
        pairs = [(key, _copied(value) if key.tag == _MERGE else value) for key, value in node.value]
        return yaml.MappingNode(node.tag, pairs)
    return node
