"""From an app's JSON to the arguments of a Python call."""

import inspect
import json
from collections.abc import Callable
from typing import Any, NoReturn

from edgespec.errors import InputError
from edgespec.store.references import suggestion

# These take objects that JSON can't hold.
_OURS = ("self", "engine", "cancel", "progress")


def read_object(data: bytes, name: str) -> dict[str, Any]:
    try:
        value = json.loads(data.decode(), parse_constant=_refuse)
    except UnicodeDecodeError as error:
        raise InputError(f"bad UTF-8 in {name}, at byte {error.start}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"bad JSON in {name}: {error}") from None
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a JSON object")
    return value


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no JSON value")


def checked_arguments(function: Callable[..., object], given: dict[str, Any], name: str) -> dict[str, Any]:
    """A null stands for the default, as other languages write one for an option that was left out."""
    parameters = {key: one for key, one in inspect.signature(function).parameters.items() if key not in _OURS}
    for key in given.keys() - parameters.keys():
        raise InputError(f"{name} has no option {key[:100]!r}{suggestion(key, parameters)}")
    given = {key: value for key, value in given.items() if value is not None}
    for key, parameter in parameters.items():
        if key not in given and parameter.default is parameter.empty:
            raise InputError(f'{name} needs "{key}"')
        if isinstance(parameter.default, bool) and not isinstance(given.get(key, False), bool):
            raise InputError(f"{key} must be true or false")
    return given
