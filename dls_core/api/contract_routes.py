"""Reading and writing contracts over HTTP."""

import hashlib
import json
from functools import partial
from http import HTTPStatus

from pydantic import TypeAdapter
from starlette.responses import Response

from dls_core.actions.contracts import no_contract, write_contract
from dls_core.api.calls import Call, as_response
from dls_core.contracts.registry.base import FORWARDED_HEADER, ContractVersion, Registry, Source
from dls_core.contracts.registry.catalog import CatalogRegistry, registry_for
from dls_core.contracts.registry.replies import Reply, reply_to
from dls_core.errors import NotFound

_HISTORY = TypeAdapter(list[ContractVersion])


def listing(call: Call) -> Response:
    versions = _registry(call).versions()
    if versions is None:
        raise NotFound("The contract server gives no list. Ask for one contract at a time.")
    rows = [{"system": s[0], "sourcefile": s[1], "version": versions[s]} for s in sorted(versions)]
    return as_response(Reply(HTTPStatus.OK, json.dumps(rows)))


def newest(call: Call) -> Response:
    contract = _registry(call).get(*_source(call))
    if contract is None:
        raise no_contract(*_source(call))
    body = contract.model_dump_json(by_alias=True)
    tag = f'"{hashlib.sha256(body.encode()).hexdigest()[:32]}"'
    if call.request.headers.get("if-none-match") == tag:
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers={"ETag": tag})
    return as_response(Reply(HTTPStatus.OK, body), {"ETag": tag})


def history(call: Call) -> Response:
    versions = _registry(call).history(*_source(call))
    if not versions:
        raise no_contract(*_source(call))
    return as_response(Reply(HTTPStatus.OK, _HISTORY.dump_json(versions, by_alias=True).decode()))


def write(call: Call) -> Response:
    append = call.request.method == "PUT"
    change = partial(
        write_contract,
        call.lake,
        call.actor,
        *_source(call),
        call.body,
        append=append,
        registry=_registry(call),
    )
    return as_response(reply_to(change))


def _source(call: Call) -> Source:
    return call.request.path_params["system"], call.request.path_params["sourcefile"]


def _registry(call: Call) -> Registry:
    is_forwarded = FORWARDED_HEADER in call.request.headers
    return CatalogRegistry(call.lake.catalog) if is_forwarded else registry_for(call.lake)
