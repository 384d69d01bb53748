"""A setting is declared once, as a pydantic field. Its flag, key and documentation come from it."""

import difflib
import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

import typer
from pydantic import BaseModel, ConfigDict, ValidationError

from delegate.runtime.errors import InputError


class Settings(BaseModel):
    """Immutable, and closed to unknown keys. The string under a field is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )


@dataclass(frozen=True)
class Formerly:
    """Annotates a new setting with the value that gives the behaviour from before it existed.

    A study that was registered earlier runs with that value, whatever the default.
    """

    value: Any


S = TypeVar("S", bound=Settings)
M = TypeVar("M")


def marked(model: type[BaseModel], kind: type[M]) -> dict[str, M]:
    """The settings that are annotated with a `kind` of mark, each with its own."""
    return {
        field.alias or name: mark
        for name, field in model.model_fields.items()
        for mark in field.metadata
        if isinstance(mark, kind)
    }


def former_values(model: type[BaseModel]) -> dict[str, Any]:
    return {name: mark.value for name, mark in marked(model, Formerly).items()}


def validated(model: type[S], values: Mapping[str, Any], source: object) -> S:
    """`values` as settings, or an error that names `source` and each key at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{source}: {_explain(model, error, '.'.join)}") from error


def from_flags(model: type[S], parsed: Mapping[str, Any]) -> S:
    """The settings among a command's parsed flags, or an error that names each flag at fault."""
    given = {key: parsed[key] for key in model.model_fields if parsed.get(key) not in (None, ())}
    try:
        return model(**given)
    except ValidationError as error:
        raise InputError(_explain(model, error, lambda path: _flag(path[0]))) from error


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word of which `word` looks like a misspelling."""
    return next(iter(difflib.get_close_matches(word.lower(), list(known), 1, 0.8)), None)


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one flag per field of each of its parameters that is typed as `Settings`.

    The settings it receives have the flags that were given in `model_fields_set`.
    """
    signature = inspect.signature(command, eval_str=True)
    models = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Settings)
    }

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        settings = {
            name: from_flags(model, {key: arguments.pop(key) for key in model.model_fields})
            for name, model in models.items()
        }
        command(**arguments, **settings)

    parameters = [
        flag.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in signature.parameters.items()
        for flag in (_flags(models[name]) if name in models else [parameter])
    ]
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _flag(key: str) -> str:
    return "--" + key.replace("_", "-")


def _flags(model: type[Settings]) -> Iterable[inspect.Parameter]:
    for key, field in model.model_fields.items():
        required = field.is_required()
        default = None if required else field.get_default(call_default_factory=True)
        option = typer.Option(
            help=" ".join((field.description or "").split()),
            show_default=False if default in (None, [], ()) else str(default),
            rich_help_panel=model.model_config.get("title"),
        )
        # Validators are for pydantic. typer gets the bare type.
        kind = get_type_hints(SimpleNamespace(__annotations__={key: field.annotation}))[key]
        if {int, str} <= set(get_args(kind)):
            kind = str  # typer takes no union, so the setting's own validator tells them apart.
        yield inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=inspect.Parameter.empty if required else None,
            annotation=Annotated[kind if required else kind | None, option],
        )


def _explain(
    model: type[Settings], error: ValidationError, name: Callable[[list[str]], str]
) -> str:
    problems = []
    for problem in error.errors()[:10]:
        path = [str(part) for part in problem["loc"]]
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            known = _keys_at(model, path[:-1])
            guess = nearest(path[-1], known)
            cure = f"did you mean `{guess}`?" if guess else f"the keys are {', '.join(known)}."
            message = f"unknown key; {cure}"
        elif problem["type"] == "string_type":
            message = f"{problem['input']!r:.60} is not text. Put it in quotes."
        elif problem["type"] == "missing":
            message = "it is missing."
        elif path and problem["type"] != "value_error":
            message = f"{message[0].lower()}{message[1:]}, not {problem['input']!r:.60}."
        problems.append(f"{name(path)}: {message}" if path else message)
    return " ".join(problems)


def _keys_at(model: Any, path: list[str]) -> list[str]:
    for key in path:
        field = getattr(model, "model_fields", {}).get(key)
        kinds = [field.annotation, *get_args(field.annotation)] if field else []
        model = next((kind for kind in kinds if hasattr(kind, "model_fields")), None)
    return list(getattr(model, "model_fields", {}))
