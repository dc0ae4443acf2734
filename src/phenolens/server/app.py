"""The web application: the API under /api."""

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from phenolens.errors import InputError
from phenolens.limits import check_nesting
from phenolens.server.desk import Desk
from phenolens.server.jobs import NotYet
from phenolens.server.routes import (
    clusters,
    edits,
    exports,
    gating,
    images,
    labellings,
    live,
    models,
    overlay,
    plates,
    plots,
    profiles,
    replay,
    screens,
    spatial,
    stains,
    start,
    study,
    table,
    tree,
)
from phenolens.tasks.runner import Cancelled
from phenolens.version import __version__

ROUTES = (
    start,
    study,
    table,
    tree,
    edits,
    exports,
    images,
    overlay,
    plots,
    gating,
    labellings,
    clusters,
    replay,
    spatial,
    live,
    models,
    plates,
    screens,
    profiles,
    stains,
)


def api() -> FastAPI:
    # The stock documentation pages would load scripts from the network.
    app = FastAPI(
        title="Phenolens",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        openapi_url="/api/openapi.json",
        separate_input_output_schemas=False,
        dependencies=[Depends(_within_limits)],
    )
    for module in ROUTES:
        app.include_router(module.router, prefix="/api")
    app.add_exception_handler(InputError, _refused)
    app.add_exception_handler(OSError, _refused)
    app.add_exception_handler(Cancelled, _cancelled)
    app.add_exception_handler(NotYet, _not_yet)
    app.add_exception_handler(RequestValidationError, _malformed)
    return app


def create_app(desk: Desk) -> FastAPI:
    app = api()
    app.state.desk, app.state.jobs, app.state.readings = desk, desk.jobs, {}
    return app


async def _within_limits(request: Request) -> None:
    check_nesting(await request.body(), "The request")


async def _refused(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 400)


async def _cancelled(*_: object) -> JSONResponse:
    return JSONResponse({"detail": "This was cancelled."}, 409)


async def _not_yet(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"detail": str(error)}, 503, {"Retry-After": "1"})


async def _malformed(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    fault = error.errors()[0]
    return JSONResponse({"detail": f"{'.'.join(map(str, fault['loc'][1:][-3:]))}: {fault['msg']}."}, 422)
