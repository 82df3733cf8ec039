"""Reading a request's JSON, within its limits, into a model that refuses by name what it can't honour."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

import pydantic
import pydantic_core
from starlette.requests import Request

from edgespec.server.failures import Failure

MAX_BODY_BYTES = 1_000_000
BODY_SECONDS = 30.0

Neutral = Mapping[str, tuple[object, ...]]


class Body(pydantic.BaseModel):
    """A null is the same as leaving the key out."""

    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)
    # Options that we lack, each with the values that ask for just what we do anyway.
    neutral: ClassVar[Neutral] = {}
    # Those that can't change the reply, whatever their values.
    ignored: ClassVar[Collection[str]] = ()
    ignores_unknown: ClassVar[bool] = False

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_what_asks_nothing(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        known = {*cls.neutral, *(field.alias or name for name, field in cls.model_fields.items())}
        kept = (key for key in given if key not in cls.ignored and (key in known or not cls.ignores_unknown))
        return {key: given[key] for key in kept if given[key] not in (None, *cls.neutral.get(key, ()))}


Wanted = TypeVar("Wanted", bound=Body)


async def read_body(request: Request, kind: type[Wanted]) -> Wanted:
    try:
        content = pydantic_core.from_json(await _read(request), allow_inf_nan=False)
    except ValueError as error:
        raise Failure(400, "invalid_json", f"the body is not valid JSON: {error}") from None
    try:
        return kind.model_validate(content)
    except pydantic.ValidationError as error:
        raise _refusal(content, error.errors()) from None


async def _read(request: Request) -> bytes:
    too_large = Failure(413, "request_too_large", f"a request's body holds at most {MAX_BODY_BYTES:,} bytes")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        message = f"the body did not arrive within {BODY_SECONDS:g} seconds"
        raise Failure(408, "request_timeout", message, headers={"Connection": "close"}) from None
    return bytes(body)


def _place(content: Any, fault: Mapping[str, Any]) -> str:
    """In the client's own terms. For a field of several types, pydantic adds the name of the one that it tried."""
    place = ""
    for part in fault["loc"]:
        if isinstance(part, int):
            place, content = f"{place}[{part}]", content[part] if isinstance(content, list) else None
        elif isinstance(content, dict) and (part in content or fault["type"] == "missing"):
            place, content = f"{place}.{part}", content.get(part)
    return place.removeprefix(".")


def _reason(fault: Mapping[str, Any]) -> str:
    if fault["type"] in ("model_type", "dict_type"):
        return "it must be a JSON object"
    reason: str = fault["msg"].removeprefix("Value error, ").replace("Input should", "it must")
    return reason[:1].lower() + reason[1:]


def _refusal(content: object, faults: Sequence[Mapping[str, Any]]) -> Failure:
    param = _place(content, faults[0])
    match faults[0]["type"]:
        case "extra_forbidden":
            return Failure(400, "unsupported_parameter", f"{param} is not supported by this server", param=param)
        case "missing":
            return Failure(400, "missing_required_parameter", f"{param} is required", param=param)
    reasons = dict.fromkeys(_reason(fault) for fault in faults if _place(content, fault) == param)
    message = f"{param or 'the body'} can't be used: {', or '.join(reasons)}"
    return Failure(400, "invalid_value", message, param=param or None)
