"""The edits that outlast registering, so that the next draft does not undo them.

A contract does not tell a field that was left out from a new one, nor a chosen type from a generated one.
"""

from pydantic import BaseModel

from dls_core.contracts.appending import with_fields
from dls_core.contracts.contract import Contract, ContractField, FieldKey
from dls_core.contracts.drafting.draft import INCLUDE, Edits, is_within
from dls_core.contracts.field_types import widened
from dls_core.contracts.matching import Names, ignores_case
from dls_core.lake.catalog.documents import Kind
from dls_core.lake.lake import Lake

_OF_THE_TYPE = ("data_type", "accepts", "format")


class KeptEdits(BaseModel):
    levels_left_out: tuple[str, ...] = ()
    fields_left_out: tuple[FieldKey, ...] = ()
    # Fields whose type, or whose `required`, a steward has set. The values are the registered contract's.
    typed: tuple[FieldKey, ...] = ()
    required: tuple[FieldKey, ...] = ()

    def adding(self, edits: Edits) -> "KeptEdits":
        left_out = edits.over(self._left_out())
        typed = (key for key, changes in edits.fields.items() if changes.keys() & _OF_THE_TYPE)
        required = (key for key, changes in edits.fields.items() if "required" in changes)
        return KeptEdits(
            levels_left_out=tuple(
                path for path, one in left_out.levels.items() if not one.get(INCLUDE, True)
            ),
            fields_left_out=tuple(key for key, one in left_out.fields.items() if not one.get(INCLUDE, True)),
            typed=tuple(sorted({*self.typed, *typed})),
            required=tuple(sorted({*self.required, *required})),
        )

    def left_out_of(self, draft: Contract, registered: Contract | None, file_type: str) -> Edits:
        """The kept exclusions as edits to this draft, except for what has been registered since."""
        names, ignore_case = Names.of(draft), ignores_case(file_type)
        paths = {names.path(path, ignore_case) for path in self.levels_left_out}
        keys = {names.key(*key, ignore_case) for key in self.fields_left_out}
        if registered:
            keys -= dict(registered.keyed_fields()).keys()
            paths = {
                path for path in paths if not any(is_within(one.path, path) for one in registered.levels)
            }
        return Edits({path: {INCLUDE: False} for path in paths}, {key: {INCLUDE: False} for key in keys})

    def applied_to(self, draft: Contract, registered: Contract | None) -> Contract:
        """The draft, with the types and presence that were set by hand."""
        fields, known = dict(draft.keyed_fields()), dict(registered.keyed_fields() if registered else ())
        for key in fields.keys() & known.keys() & {*self.typed}:
            fields[key] = _with_type_of(known[key], fields[key])
        for key in fields.keys() & known.keys() & {*self.required}:
            fields[key] = fields[key].model_copy(update={"required": known[key].required})
        return with_fields(draft, fields, {level.path: level.description for level in draft.levels})

    def _left_out(self) -> Edits:
        return Edits(
            {path: {INCLUDE: False} for path in self.levels_left_out},
            {key: {INCLUDE: False} for key in self.fields_left_out},
        )


def kept_edits(lake: Lake, sourcefile: str) -> KeptEdits:
    return lake.catalog.document(Kind.KEPT_EDITS, sourcefile, KeptEdits) or KeptEdits()


def _with_type_of(chosen: ContractField, generated: ContractField) -> ContractField:
    """The generated field with the steward's type. A chosen Varchar still gains newly seen types."""
    wider = widened(chosen, generated)
    holder = wider if wider.data_type is chosen.data_type else chosen
    update = {name: getattr(holder, name) for name in _OF_THE_TYPE}
    return generated.model_copy(update=update | {"format": chosen.format})
