"""Every failure as a problem document (RFC 9457), with the status that Annif gives it."""

import traceback
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException

from echosql.errors import EchoError, InputError, LimitError, SettingError
from echosql.notices import logger

MEDIA_TYPE = "application/problem+json"
RETRY = {"Retry-After": "1"}


class Problem(BaseModel):
    """What went wrong, and what to do about it."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str


class Refusal(HTTPException):
    """Raise it anywhere in a request to answer with a problem document."""

    def __init__(
        self, status: int, detail: str, title: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.title = title


def problem(
    status: int, detail: str, title: str = "", headers: Mapping[str, str] | None = None
) -> Response:
    """The title is by default the status's own phrase."""
    document = Problem(title=title or HTTPStatus(status).phrase, status=status, detail=detail)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


HANDLED = (HTTPException, RequestValidationError, ValidationError, EchoError)


async def answer(request: Request, error: Exception) -> Response:
    """The response to an exception. Neither it nor the log repeats a document."""
    match error:
        case HTTPException():
            title = error.title if isinstance(error, Refusal) else ""
            return problem(error.status_code, error.detail, title, error.headers)
        case RequestValidationError() | ValidationError():
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])).encode(errors="replace").decode()
            return problem(400, f"{place[:200]}: {first['msg']}")
        case InputError() | SettingError() | LimitError():
            return problem(400, str(error))
        case EchoError():
            logger.error(str(error))
            return problem(503, str(error), "Service unavailable", RETRY)
    log_fault(error)
    return problem(500, "A fault in echosql. The server's log says where.")


def log_fault(error: BaseException) -> None:
    """Log where an unforeseen error arose, but not its message, which may quote a document."""
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error(f"A fault in echosql ({type(error).__name__}). Please report this:\n{frames}")


def documented(*statuses: int) -> dict[int | str, dict[str, object]]:
    """A route's ``responses``: these problems, and those that any request may meet."""
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in sorted({*statuses, 400, 403, 408, 413, 503})
    }
