"""Checks and converts the settings that users give. Each method has its own frozen dataclass."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, get_args, get_type_hints

from echosql.errors import SettingError

TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(
    default: Any,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """A dataclass field with the values that it allows. A default of None means "tune it"."""
    limits = {"at least": least, "above": above, "at most": most}
    allowed = {name: limit for name, limit in limits.items() if limit is not None}
    return field(default=default, metadata={"limits": allowed, "choices": choices})


@dataclass(frozen=True)
class Settings:
    """What every method takes."""

    seed: int = setting(0, least=0, most=2**31 - 1)
    language: str = ""

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """A copy in which some settings, given by name, have other values."""
        return type(self)(**vars(self) | dict(values))


def resolve[S: Settings](kind: type[S], given: Mapping[str, Any], method: str) -> S:
    """Settings from values or their spellings, such as ``{"pm": "30"}``."""
    known = {entry.name: entry for entry in fields(kind)}
    hints = get_type_hints(kind)
    values = {}
    for name, raw in given.items():
        if name not in known:
            raise SettingError(
                f"The {method} method has no setting '{name}'. It has: {', '.join(sorted(known))}."
            )
        if raw is not None:
            values[name] = _convert(name, raw, (get_args(hints[name]) or (hints[name],))[0])
            _check(name, values[name], known[name].metadata)
    return kind(**values)


def _convert(name: str, raw: Any, kind: type) -> Any:
    try:
        value = TRUTHS[str(raw).lower()] if kind is bool else kind(str(raw))
        if kind is not float or math.isfinite(value):
            return value
    except KeyError, ValueError:
        pass
    wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
    raise SettingError(f"The setting '{name}' must be {wanted}, not {raw!r}.")


def _check(name: str, value: Any, allowed: Mapping[str, Any]) -> None:
    if allowed.get("choices") and value not in allowed["choices"]:
        raise SettingError(
            f"The setting '{name}' must be one of {', '.join(allowed['choices'])}, not {value!r}."
        )
    for relation, limit in allowed.get("limits", {}).items():
        holds = {"at least": value >= limit, "above": value > limit, "at most": value <= limit}
        if not holds[relation]:
            raise SettingError(f"The setting '{name}' must be {relation} {limit}, not {value}.")
