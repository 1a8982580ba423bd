"""What a handler can ask for by name: `params`, `now`, `visible_pools`, `store`, `services` and `poll`."""

from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeAlias, TypeVar

import msgspec
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from litestar.params import SkipValidation
from msgspec import Struct

from api.access.guard import GuardedRequest
from api.http import parameters
from api.live.polling import Poll
from api.services import Services, services_of
from models.selection import Among
from storage.store import Store

_T = TypeVar("_T")

Provided: TypeAlias = NamedDependency[SkipValidation[_T]]
"""Marks a handler's argument as one of these, which Litestar need not check again."""


class NoQuery(Struct):
    pass


@cache
def query_type(handler: BaseRouteHandler) -> type[Struct]:
    """The Struct with which a handler annotates `params`. One that reads them itself names it in its `opt`."""
    params = handler.parsed_fn_signature.parameters.get("params")
    shape: type[Struct] = params.annotation if params else handler.opt.get("params", NoQuery)
    return shape


async def refuse_unused_parameters(request: GuardedRequest) -> None:
    """A `before_request` hook: a handler without `params` takes none."""
    if request.scope["query_string"] and query_type(request.route_handler) is NoQuery and request.method != "OPTIONS":
        parameters.parse(NoQuery, request.scope["query_string"], datetime.now(UTC))


async def _now() -> datetime:
    return datetime.now(UTC)


async def read_params(request: GuardedRequest, now: Provided[datetime]) -> Any:
    """The query string. A `pool` that the token may not see is refused, and no filter means those that it may."""
    shape, grant = query_type(request.route_handler), request.auth
    params = parameters.parse(shape, request.scope["query_string"], now)
    if grant.pools is None or (pool := parameters.declared(shape).get("pool")) is None:
        return params
    if named := getattr(params, "pool", None):
        grant.check_pools([named] if isinstance(named, str) else named)
    return msgspec.structs.replace(params, pool=grant.pools) if pool.parameter.gather and not named else params


async def _visible_pools(request: GuardedRequest) -> Among[str]:
    """For a route that has no `pool` filter."""
    return request.auth.pools


async def _services(request: GuardedRequest) -> Services:
    return services_of(request)


async def _store(request: GuardedRequest) -> Store:
    return services_of(request).store


async def _poll(request: GuardedRequest, params: Provided[Any]) -> Poll:
    return Poll(request, params.at, params.pool, params.wait)


DEPENDENCIES = {
    "now": Provide(_now),
    "params": Provide(read_params),
    "visible_pools": Provide(_visible_pools),
    "services": Provide(_services),
    "store": Provide(_store),
    "poll": Provide(_poll),
}
