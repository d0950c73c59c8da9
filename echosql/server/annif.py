"""The routes of Annif 1.5's REST API. A project is a model, and has a vocabulary of its own."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import cache
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Body, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field
lazy from simplemma import LanguageDetector
lazy from simplemma.strategies import DefaultStrategy
lazy from simplemma.strategies.dictionaries import DefaultDictionaryFactory

import echosql
from echosql.notices import warn
from echosql.server import routing
from echosql.server.problems import Refusal, documented
from echosql.server.project import Project
from echosql.server.routing import FORM, NEEDS_TOKEN, Service, as_json
from echosql.server.version import Document, Prediction, Suggestion

MOST_SUGGESTED = 32
"""Documents in a batch, as in Annif."""
MOST_LEARNED = 1000
MOST_LABELS = 1000
MOST_LANGUAGES = 5
MOST_FORM_FIELDS = 1000
METADATA = "metadata_"

public: APIRouter = APIRouter(prefix="/v1", route_class=routing.Open, tags=["Annif's API"])
changing: APIRouter = APIRouter(prefix="/v1", route_class=routing.Changing, tags=["Annif's API"])


class Given(BaseModel):
    """Part of a request. Setting a length makes pydantic refuse half a surrogate pair."""

    model_config = ConfigDict(str_max_length=2**31)


class Options(Given):
    limit: int = Field(10, ge=0, lt=2**31, description="The most results for a document.")
    threshold: float = Field(0, ge=0, le=1, description="The least score of a result.")
    language: str = Field("", description="Of the names. By default, the model's.")


class SuggestForm(Options):
    """Each further key `metadata_NAME` gives a value of the field NAME."""

    model_config = ConfigDict(json_schema_extra={"additionalProperties": {"type": "string"}})
    text: str


class BatchDocument(Given):
    text: str
    document_id: str | None = Field(None, description="Is given back with the results.")
    metadata: dict[str, str] = Field(default_factory=dict, description="The value of each field.")


class Batch(Given):
    documents: list[BatchDocument] = Field(max_length=MOST_SUGGESTED)


class Subject(Given):
    uri: str = Field(description="The label. One that the model lacks makes a new class.")
    label: str = Field("", description="Is ignored.")


class IndexedDocument(Given):
    """One without `text` or `subjects` is passed over. An empty list says that no class fits."""

    text: str = ""
    subjects: list[Subject] | None = Field(None, max_length=MOST_LABELS)
    metadata: dict[str, str] = Field(default_factory=dict, description="The value of each field.")


class Candidates(Given):
    text: str
    languages: list[Annotated[str, Field(min_length=2, max_length=3, examples=["en"])]] = Field(
        min_length=1, max_length=MOST_LANGUAGES
    )


class Information(BaseModel):
    title: str
    version: str


class Vocabulary(BaseModel):
    vocab_id: str
    languages: list[str]
    size: int
    loaded: bool = True


class Backend(BaseModel):
    backend_id: str = Field(description="The model's method.")


class ProjectDescription(BaseModel):
    project_id: str = Field(description="The name of the model's file, less its extension.")
    name: str
    language: str
    backend: Backend
    vocab: Vocabulary
    vocab_language: str
    is_trained: bool = True
    modification_time: datetime
    metadata_fields: list[str]


class Vocabularies(BaseModel):
    vocabs: list[Vocabulary]


class Projects(BaseModel):
    projects: list[ProjectDescription]


class Suggestions(BaseModel):
    results: list[Suggestion]


class BatchSuggestions(Suggestions):
    document_id: str | None


class Language(BaseModel):
    language: str | None = Field(description="Null stands for words of none of the candidates.")
    score: float


class Languages(BaseModel):
    results: list[Language]


@public.get("/", responses=documented())
async def show_information() -> Information:
    """The server's name and version."""
    return Information(title="echosql: Annif REST API", version=echosql.__version__)


async def _described(service: Service, project_id: str) -> ProjectDescription:
    version = await service.version(project_id)
    return ProjectDescription(
        project_id=project_id,
        name=project_id,
        language=version.language,
        backend=Backend(backend_id=version.classifier.name),
        vocab=Vocabulary(vocab_id=project_id, languages=version.languages, size=version.size),
        vocab_language=version.language,
        modification_time=version.modified,
        metadata_fields=version.classifier.fields,
    )


@public.get("/vocabs", responses=documented())
async def list_vocabularies(request: Request) -> Vocabularies:
    """Each project's classes, as a vocabulary with the project's id."""
    return Vocabularies(vocabs=[one.vocab for one in (await list_projects(request)).projects])


@public.get("/projects", responses=documented())
async def list_projects(request: Request) -> Projects:
    """The served models."""
    service = Service.of(request)
    return Projects(projects=[await _described(service, name) for name in service.projects])


@public.get("/projects/{project_id}", responses=documented(404))
async def show_project(project_id: str, request: Request) -> ProjectDescription:
    """One served model."""
    return await _described(Service.of(request), project_id)


def _passing(prediction: Prediction, threshold: float) -> list[Suggestion]:
    """With no threshold, a method whose scores may be negative keeps them all."""
    results = prediction.results
    return [one for one in results if one["score"] >= threshold] if threshold else results


def _fields(metadata: dict[str, str]) -> dict[str, list[str]]:
    return {name: [value] for name, value in metadata.items()}


@public.post(
    "/projects/{project_id}/suggest",
    response_model=Suggestions,
    responses=documented(404, 415),
    openapi_extra={
        "requestBody": {
            "required": True,
            "content": {FORM: {"schema": SuggestForm.model_json_schema()}},
        }
    },
)
async def suggest(project_id: str, request: Request) -> Response:
    """The best classes for a text."""
    body = await routing.require_body(request, FORM)
    try:
        form = parse_qs(body.decode(), True, errors="strict", max_num_fields=MOST_FORM_FIELDS)
    except ValueError:
        detail = f"The form must be in UTF-8, and have at most {MOST_FORM_FIELDS:,} fields."
        raise Refusal(400, detail) from None
    given = SuggestForm.model_validate({key: values[-1] for key, values in form.items()})
    fields = {key.removeprefix(METADATA): form[key] for key in form if key.startswith(METADATA)}
    (prediction,) = await Service.of(request).predict(
        project_id, [Document(given.text, fields)], given.limit, given.language
    )
    return as_json({"results": _passing(prediction, given.threshold)})


@public.post(
    "/projects/{project_id}/suggest-batch",
    response_model=list[BatchSuggestions],
    responses=documented(404, 415),
)
async def suggest_batch(
    project_id: str, batch: Batch, options: Annotated[Options, Query()], request: Request
) -> Response:
    """The best classes for each of up to 32 texts."""
    documents = [Document(one.text, _fields(one.metadata)) for one in batch.documents]
    predictions = await Service.of(request).predict(
        project_id, documents, options.limit, options.language
    )
    return as_json(
        [
            {"results": _passing(prediction, options.threshold), "document_id": one.document_id}
            for one, prediction in zip(batch.documents, predictions, strict=True)
        ]
    )


@changing.post(
    "/projects/{project_id}/learn",
    status_code=204,
    responses=documented(401, 404, 415),
    openapi_extra=NEEDS_TOKEN,
)
async def learn(
    project_id: str,
    documents: Annotated[list[IndexedDocument], Body(max_length=MOST_LEARNED)],
    request: Request,
) -> None:
    """Correct up to 1,000 texts. The answer comes once that is durable and in effect."""
    whole = [
        Document(one.text, _fields(one.metadata), labels=[subject.uri for subject in one.subjects])
        for one in documents
        if one.text.strip() and one.subjects is not None
    ]
    if len(whole) < len(documents):
        warn(f"Documents without text or subjects, not learned: {len(documents) - len(whole):,}.")
    await Service.of(request).change(project_id, Project.correct, whole)


_detecting = ThreadPoolExecutor(1)
"""A dictionary takes seconds to load and much memory: one at a time, and apart from ``suggest``."""


@cache
def _dictionaries() -> DefaultStrategy:
    return DefaultStrategy(dictionary_factory=DefaultDictionaryFactory(MOST_LANGUAGES))


def _shares(given: Candidates) -> dict[str, float]:
    detector = LanguageDetector(tuple(given.languages), lemmatization_strategy=_dictionaries())
    return detector.proportion_in_each_language(given.text)


@public.post("/detect-language", responses=documented(415))
async def detect_language(given: Candidates) -> Languages:
    """The share of a text's words that each candidate language has, greatest first."""
    try:
        shares = await asyncio.wrap_future(_detecting.submit(_shares, given))
    except ValueError:
        raise Refusal(400, "unsupported candidate languages") from None
    return Languages(
        results=[
            Language(language=None if code == "unk" else code, score=share)
            for code, share in sorted(shares.items(), key=lambda pair: -pair[1])
        ]
    )
