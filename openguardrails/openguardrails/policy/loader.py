"""Read a policy, merge it over what it extends, and explain what is wrong with it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar, get_args

import rapidjson
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from openguardrails.contract import environment, limits
from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.policy.fields import COMMENT
from openguardrails.policy.model import FORMAT_VERSION, Policy
from openguardrails.policy.programs import Program, ProgramFile
from openguardrails_policies import PRESETS

PolicySource = Policy | Mapping[str, Any] | str | os.PathLike[str] | None
_Model = TypeVar("_Model", bound=BaseModel)

_LARGEST_FILE = 4 * limits.MB
_REPLACED_LISTS = ("egress_allowlist", "workspace_write", "pass_env", "internal")  # any other list adds
_ORDERED_LISTS = ("deny_read", "deny_write")  # the last match wins, so a repeated entry moves to the end


def locate(source: str | os.PathLike[str] | None = None, base: Path = Path()) -> Path:
    """The file behind a path or a preset's name. By default OGR_POLICY, then the user's own policy."""
    if source is None:
        own = environment.home() / "policy.json"
        source = environment.policy() or (own if os.path.lexists(own) else "default")
    if isinstance(source, str) and (preset := PRESETS.get(source.strip().lower())):
        return preset
    return Path(os.path.abspath(base / os.path.expanduser(source)))


def load_policy(source: PolicySource = None) -> Policy:
    """Load a preset's name, a path or a dict. Raises PolicyError, naming the file, the place and the fix."""
    if isinstance(source, Policy):
        return source
    files: list[Path] = []
    if isinstance(source, Mapping):
        return assemble(_parts(source, "policy", Path(), files), "policy", files)
    path = locate(source)
    return assemble(_file(path, files), str(path), files)


def assemble(parts: Sequence[dict[str, Any]], origin: str, files: Sequence[Path]) -> Policy:
    """The policy that a chain of `extends` makes. Each part is merged over those before it."""
    policy = _validate(Policy, reduce(lambda base, over: _merge(base, over, ""), parts, {}), origin)
    policy._origin, policy._files, policy._parts = origin, tuple(files), tuple(parts)
    return policy


def rebased(policy: Policy, base: Policy) -> Policy:
    """The policy, with `base` put in just above the `default` preset. One that doesn't extend it stays as it is."""
    if not _starts_from_default(policy):
        return policy
    # A program may have changed it since it was loaded.
    if assemble(policy.parts, policy.origin, ()).digest() != policy.digest():
        return policy
    default, *own = policy.parts
    between = base.parts[1:] if _starts_from_default(base) else base.parts
    return assemble([default, *between, *own], policy.origin, policy.files)


def _starts_from_default(policy: Policy) -> bool:
    return bool(policy.parts) and policy.files[-1:] == (PRESETS["default"],)


def load_programs(source: object, origin: str) -> dict[str, Program]:
    """The specs in a file of programs, given as its path or as its content."""
    if isinstance(source, str | os.PathLike):
        origin, source = str(source), read_json(Path(source))
    return _validate(ProgramFile, _without_comments(source), origin).programs


def _file(path: Path, files: list[Path]) -> list[dict[str, Any]]:
    if path in files:
        raise PolicyError(f"{files[-1]}: extends: {path} would extend itself")
    files.append(path)
    return _parts(read_json(path), str(path), path.parent, files)


def _parts(data: object, origin: str, folder: Path, files: list[Path]) -> list[dict[str, Any]]:
    if not isinstance(data, Mapping):
        raise PolicyError(f"{origin}: a policy is a JSON object, in braces")
    if isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
        raise PolicyError(f"{origin}: version: format {version} needs a newer OpenGuardrails")
    layer = _validate(Policy, _without_comments(data), origin)
    own = layer.model_dump(by_alias=True, exclude_unset=True)
    if layer.extends.lower() == "none":
        return [own]
    parent = locate(layer.extends, folder)
    if not os.path.exists(parent):
        fix = suggest(layer.extends, [*PRESETS, "none"])
        raise PolicyError(f'{origin}: extends: "{layer.extends}" is neither a preset nor a file; {fix}')
    return [*_file(parent, files), own]


def _merge(base: Any, over: Any, key: str) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        if key == "composition":  # a rule's fields only make sense together
            return base | over
        return base | {name: _merge(base.get(name), value, name) for name, value in over.items()}
    if isinstance(base, list) and isinstance(over, list) and key in _ORDERED_LISTS:
        return [item for item in base if item not in over] + over
    if isinstance(base, list) and isinstance(over, list) and key not in _REPLACED_LISTS:
        return base + [item for item in over if item not in base]
    return base if over is True and isinstance(base, dict) else over  # `true` keeps a detector's settings


def _without_comments(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_comments(item) for key, item in value.items() if key != COMMENT}
    return [_without_comments(item) for item in value] if isinstance(value, list) else value


class _Decoder(rapidjson.Decoder):
    def start_object(self) -> list[tuple[str, Any]]:
        return []

    def end_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, value in pairs:
            if key in members and key != COMMENT:
                raise ValueError(f'the key "{key}" appears twice in one object; merge the two')
            members[key] = value
        return members


def read_json(path: Path) -> object:
    """A JSON file as people save it: in any Unicode encoding, with comments and trailing commas."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise ValueError(f"the file is larger than {_LARGEST_FILE // limits.MB} MB")
        text = data.decode(json.detect_encoding(data))
        return _Decoder(parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS)(text)
    except FileNotFoundError:
        fix = "check the path" if path.suffix else suggest(path.name, PRESETS)
        raise PolicyError(f"{path}: no such file; {fix}") from None
    except UnicodeDecodeError:
        raise PolicyError(f"{path}: the file is not Unicode text; save it as UTF-8") from None
    except rapidjson.JSONDecodeError as error:
        raise PolicyError(f"{path}: {_syntax_problem(text, str(error))}") from None
    except (OSError, ValueError, RecursionError) as error:
        raise PolicyError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _syntax_problem(text: str, message: str) -> str:
    match = re.fullmatch(r"Parse error at offset (\d+): (.*)", message)
    if not match:
        return message
    before = text.encode()[: int(match[1])].decode(errors="ignore")
    lines = before.split("\n")
    fix = ""
    if "escape" in match[2]:
        fix = r' Double each backslash, as in "\\s".'
    elif (found := text[len(before) : len(before) + 1]) and found in "“”‘’'":
        fix = ' Use straight double quotes (").'
    elif found:
        fix = f" Found {found!r}."
    return f"line {len(lines)}, column {len(lines[-1]) + 1}: {match[2]}{fix}"


def _validate(model: type[_Model], data: object, origin: str) -> _Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = (f"{origin}: {_explain(model, problem)}" for problem in error.errors()[:10])
        raise PolicyError("\n".join(problems)) from None
    except UnicodeEncodeError as error:  # pydantic can't word a problem that quotes such text
        half = error.object[error.start]
        raise PolicyError(f"{origin}: {half!a} is half of a Unicode character; remove it") from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in error["loc"])[1:]
    place = place.removesuffix(".[key]")
    given = error["input"]
    match error["type"]:
        case "extra_forbidden":
            problem = f"unknown key; {suggest(str(error['loc'][-1]), _keys_at(model, error['loc'][:-1]))}"
        case "literal_error" if isinstance(given, str) and "'" in error["msg"]:
            choices = re.findall(r"'([^']*)'", error["msg"])
            problem = f'unknown value "{given}"; {suggest(given, choices)}'
        case "string_pattern_mismatch":
            problem = f'"{given}" is not a category; write one such as "security.malicious_command"'
        case "missing":
            problem = "this key is required; add it"
        case "list_type":
            problem = "must be a list, in square brackets"
        case "model_type" | "dict_type":
            problem = "must be an object, in braces"
        case _:
            problem = error["msg"].removeprefix("Value error, ")
    return f"{place}: {problem}" if place else problem


def _keys_at(model: type[BaseModel], location: tuple[int | str, ...]) -> list[str]:
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if inner := get_args(annotation):
        return next(filter(None, map(_model_in, inner)), None)
    return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
