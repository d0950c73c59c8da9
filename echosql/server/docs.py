"""The API's OpenAPI description, and a page made from it that has no script and loads nothing."""

from importlib import resources

import jinja2
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from echosql.server.routing import Service, as_json

POLICY = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}

router = APIRouter(include_in_schema=False)


def description(request: Request) -> dict[str, object]:
    """FastAPI's own, less the status 422, which is 400 here, and with the ways to send a token."""
    described = request.app.openapi()
    for operations in described["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            for parameter in operation.get("parameters", ()):
                if parameter["name"] == "project_id":
                    parameter["schema"]["enum"] = list(Service.of(request).projects)
    components = described["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["securitySchemes"] = {
        scheme: {"type": "http", "scheme": scheme} for scheme in ("bearer", "basic")
    }
    return dict(described)


@router.get("/openapi.json")
@router.get("/v1/openapi.json")
async def show_description(request: Request) -> Response:
    return as_json(description(request))


@router.get("/docs")
@router.get("/v1/ui/")
async def show_page(request: Request) -> Response:
    source = resources.files("echosql.server").joinpath("docs.html").read_text()
    template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
    up = "../" if request.url.path.endswith("/") else ""
    page = template.render(description(request), projects=Service.of(request).projects, up=up)
    return HTMLResponse(page, headers=POLICY)
