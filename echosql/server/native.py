"""The routes beyond Annif's: JSON in and out, in the same words as the rest of echosql."""

from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt

from echosql.api.classifier import MOST_RANKED
from echosql.server import routing
from echosql.server.annif import MOST_LABELS, MOST_LEARNED, Given
from echosql.server.problems import documented
from echosql.server.project import Project
from echosql.server.routing import NEEDS_TOKEN, Service, as_json
from echosql.server.version import Document

MOST_PREDICTED = 256
MOST_EXPLAINED = 20
TAGS = ["Beyond Annif"]

public: APIRouter = APIRouter(route_class=routing.Open, tags=[*TAGS])
private: APIRouter = APIRouter(prefix="/v1", route_class=routing.Private, tags=[*TAGS])
changing: APIRouter = APIRouter(prefix="/v1", route_class=routing.Changing, tags=[*TAGS])

Id = Annotated[str, Field(max_length=1000, pattern=r"^[^\s](.*[^\s])?$")]


class Exact(Given):
    """A misspelt key is refused, and not passed over."""

    model_config = ConfigDict(extra="forbid")


class Fielded(Exact):
    fields: dict[str, str | list[str]] = Field(
        default_factory=dict, description="Each field's value or values."
    )
    vector: list[StrictFloat] | None = Field(None, description="As in the `--vector-column`.")

    def document(self, text: str | None, id: str | None = None, *labels: str) -> Document:
        fields = {name: [it] if isinstance(it, str) else it for name, it in self.fields.items()}
        return Document(text, fields, id, labels, vector=self.vector)


class Text(Fielded):
    text: str
    id: str | None = Field(None, description="Is given back with the results.")


class ToPredict(Exact):
    documents: list[Text] = Field(max_length=MOST_PREDICTED)
    k: StrictInt = Field(5, ge=1, le=MOST_RANKED, description="The length of each ranking.")
    language: str = Field("", description="Of the names. By default, the model's.")


class ToExplain(Fielded):
    text: str
    labels: list[str] = Field([], max_length=MOST_EXPLAINED, description="Classes to ask about.")
    k: StrictInt = Field(3, ge=1, le=MOST_EXPLAINED, description="How many of the best classes.")


class Labelled(Fielded):
    labels: list[str] = Field(max_length=MOST_LABELS, description="None, if no class fits.")
    text: str | None = Field(None, description="Not needed for a known id.")
    id: Id | None = Field(None, description="For `undo` and `echosql forget` to find it by.")


class ToCorrect(Exact):
    documents: list[Labelled] = Field(max_length=MOST_LEARNED)


class ToUndo(Exact):
    id: Id | None = Field(None, description="By default, the last correction is taken back.")


class Row(BaseModel):
    id: str | None
    predicted: list[str] = Field(description="The labels that the model decides on.")
    ranking: list[str]
    scores: list[float]
    names: list[str] = Field(description="A class without a name has its label here.")


class Rows(BaseModel):
    results: list[Row]


class ProjectHealth(BaseModel):
    status: Literal["ok", "degraded"] = Field(
        description="Degraded: the file could not be loaded again, or its journal folded in."
    )
    pending_corrections: int


class Health(BaseModel):
    status: Literal["ok", "degraded"]
    projects: dict[str, ProjectHealth]


@public.get("/health", responses=documented())
@public.get("/v1/health", include_in_schema=False)
async def check_health(request: Request) -> Health:
    """Whether all is well. A degraded project still answers, and the log says what is wrong."""
    projects = Service.of(request).projects
    return Health(
        status="degraded" if any(project.fault for project in projects.values()) else "ok",
        projects={
            name: ProjectHealth(
                status="degraded" if project.fault else "ok",
                pending_corrections=len(project.version.pending),
            )
            for name, project in projects.items()
        },
    )


@public.post(
    "/v1/projects/{project_id}/predict", response_model=Rows, responses=documented(404, 415)
)
async def predict(project_id: str, given: ToPredict, request: Request) -> Response:
    """The rows of `echosql predict`, for up to 256 texts."""
    documents = [one.document(one.text) for one in given.documents]
    predictions = await Service.of(request).predict(project_id, documents, given.k, given.language)
    rows = [
        {
            "id": one.id,
            "predicted": predicted,
            "ranking": [result["uri"] for result in results],
            "scores": [result["score"] for result in results],
            "names": [result["label"] for result in results],
        }
        for one, (predicted, results) in zip(given.documents, predictions, strict=True)
    ]
    return as_json({"results": rows})


@private.post(
    "/projects/{project_id}/explain",
    response_model=dict[str, object],
    responses=documented(401, 404, 415),
    openapi_extra=NEEDS_TOKEN,
)
async def explain(project_id: str, given: ToExplain, request: Request) -> Response:
    """What `echosql explain --json` prints. It quotes training documents."""
    service, document = Service.of(request), given.document(given.text)
    version = await service.version(project_id, fresh=True)
    return as_json(await service.compute(version.explain, document, given.labels, given.k))


@changing.post(
    "/projects/{project_id}/correct",
    status_code=204,
    responses=documented(401, 404, 415),
    openapi_extra=NEEDS_TOKEN,
)
async def correct(project_id: str, given: ToCorrect, request: Request) -> None:
    """As `learn`, for documents that may have ids."""
    documents = [one.document(one.text, one.id, *one.labels) for one in given.documents]
    await Service.of(request).change(project_id, Project.correct, documents)


@changing.post(
    "/projects/{project_id}/undo",
    status_code=204,
    responses=documented(401, 404, 415),
    openapi_extra=NEEDS_TOKEN,
)
async def undo(project_id: str, given: ToUndo, request: Request) -> None:
    """Take back the last correction, or all those of one document."""
    await Service.of(request).change(project_id, Project.undo, given.id)
