"""The routes of the API: a router for each topic, in the order in which the documentation lists them."""

from litestar import Router

from api.dependencies import refuse_unused_parameters
from api.ingest import routes as ingest
from api.routes import findings, history, jobs, now, removal, service

api_router = Router(
    "/",
    route_handlers=[topic.router for topic in (ingest, now, history, jobs, findings, removal, service)],
    before_request=refuse_unused_parameters,
)
