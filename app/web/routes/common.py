"""Request parsing and page responses that all routes share."""

import json
from pathlib import Path
from types import UnionType
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse

from duelrank.core.errors import InputError
from duelrank.core.utils.text import format_value

STATIC_DIRECTORY = Path(__file__).parents[1] / "static"


async def read_json_fields(request: Request, **field_types: type | UnionType) -> list[Any]:
    """Return the fields of the JSON object in `request`, in the order of `field_types`.

    Raises:
        InputError: If a field does not have its type in `field_types`. A missing field is None.
    """
    content = await request.body()
    try:
        body = json.loads(content)
    except ValueError, RecursionError:
        body = None
    if not isinstance(body, dict):
        raise InputError("The request body must be a JSON object.")
    for name, field_type in field_types.items():
        value = body.get(name)
        is_unexpected_bool = isinstance(value, bool) and field_type is not bool
        if not isinstance(value, field_type) or is_unexpected_bool:
            raise InputError(f"The request field {name} has the wrong type: {format_value(value)}.")
    return [body.get(name) for name in field_types]


def create_page_response(name: str, status_code: int = 200) -> FileResponse:
    """Return the static page `name`.html with `status_code`. Pages load study data as JSON."""
    return FileResponse(STATIC_DIRECTORY / f"{name}.html", status_code)
