"""Contracts in few words."""

from dls_core.contracts.contract import Contract


def contract_json(path="$", /, **fields):
    """`contract_json(id="Integer", note={"dataType": "Varchar", "required": False})`"""
    stated = {name: {"dataType": one} if isinstance(one, str) else one for name, one in fields.items()}
    return {"levels": [{"path": path, "fields": [{"name": name, **one} for name, one in stated.items()]}]}


def contract_of(path="$", /, **fields):
    return Contract.model_validate(contract_json(path, **fields))


def fields_of(contract):
    return {f"{path} {name}": field for (path, name), field in contract.keyed_fields()}
