"""A name with settings, as in `starter@temperature=1@symmetries=6`."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from mj_common.errors import UsageError

_TRUTHS = {"true": True, "on": True, "1": True, "false": False, "off": False, "0": False}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


_TYPES: dict[str, tuple[Callable[[str], Any], str]] = {
    "int": (int, "a whole number"),
    "float": (_finite, "a number such as 1 or 0.5"),
    "bool": (lambda text: _TRUTHS[text.lower()], "true or false"),
}


def split_name(text: str) -> tuple[str, dict[str, str]]:
    name, *settings = re.split(r"@(?=[\w-]+=)", text)
    pairs = (setting.split("=", 1) for setting in settings)
    return name, {key.lower().replace("-", "_"): value for key, value in pairs}


def typed_settings(text: str, settings: Mapping[str, str], taker: Callable) -> dict[str, Any]:
    """Each as the type that `taker` declares for its argument of that name, or has as a default."""
    parameters, values = inspect.signature(taker).parameters, {}
    for name, value in settings.items():
        if name not in parameters:
            raise UsageError(
                f"{text}: no setting {name}. It has {', '.join(parameters) or 'none'}."
            )
        declared, default = parameters[name].annotation, parameters[name].default
        kind = type(default) if declared is inspect.Parameter.empty else declared
        # By its name, so that `int | None` and an annotation that is text are understood too.
        named = re.search(r"\b(int|float|bool)\b", str(kind))
        convert, words = _TYPES[named[1]] if named else (str, "text")
        try:
            values[name] = convert(value)
        except (KeyError, ValueError) as error:
            raise UsageError(f"{text}: {name} must be {words}.") from error
    return values
