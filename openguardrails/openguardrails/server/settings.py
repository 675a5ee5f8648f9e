"""Who may ask, under which policy, and within which limits."""

import os
import posixpath
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from openguardrails.contract import environment
from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.policy import locate
from openguardrails.policy.fields import COMMENT, Block, Text
from openguardrails.policy.loader import read_json

_INHERITED = "OGR_SERVER_SETTINGS"
_LONGEST_NAME, _LONGEST_PATH = 128, 4096


def key_digest(key: str) -> str:
    return f"sha256:{sha256(key.encode()).hexdigest()}"


def _key(key: str) -> str:
    """Only digests are kept, and no message quotes a key."""
    key = key.strip()
    if key.lower().startswith("sha256:"):
        if not re.fullmatch(r"sha256:[0-9a-f]{64}", key.lower()):
            raise ValueError('"sha256:" must be followed by 64 hex digits')
        return key.lower()
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError("a key is one word of ASCII letters, digits and punctuation")
    return key_digest(key)


def _name(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}", name):
        raise ValueError("a tenant's name is up to 64 lower-case letters, digits, - and _")
    return name


def _person(name: str) -> str:
    if not (name.isprintable() and 0 < len(name.strip()) <= _LONGEST_NAME):
        raise ValueError(f"an approver's name is one line of up to {_LONGEST_NAME} characters")
    return name.strip()


def workspace_folder(path: str) -> str:
    if not (path.startswith("/") and path.isprintable() and len(path) <= _LONGEST_PATH):
        raise ValueError('must be an absolute path, such as "/workspace"')
    return posixpath.normpath("/" + path.lstrip("/"))


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


class _Commented(Block):
    @model_validator(mode="before")
    @classmethod
    def _drop_comment(cls, data: Any) -> Any:
        return _without_comment(data)


def _without_comment(data: Any) -> Any:
    return {key: value for key, value in data.items() if key != COMMENT} if isinstance(data, dict) else data


_Keys = Annotated[list[Annotated[str, AfterValidator(_key)]], Field(min_length=1)]


class TenantSettings(_Commented):
    keys: _Keys
    approvers: Annotated[
        dict[Annotated[str, AfterValidator(_person)], _Keys], BeforeValidator(_without_comment)
    ] = {}
    policy: Text | None = None
    requests_per_minute: Annotated[int, Field(gt=0), BeforeValidator(_number)] | None = None
    workspace: Annotated[Text, AfterValidator(workspace_folder)] | None = None


class _TenantsFile(_Commented):
    tenants: Annotated[
        dict[Annotated[str, AfterValidator(_name)], TenantSettings],
        Field(min_length=1),
        BeforeValidator(_without_comment),
    ]


class Settings(BaseModel):
    tenants: dict[str, TenantSettings]
    requests_per_minute: int
    body_bytes: int
    deadline_seconds: float

    def hand_down(self) -> None:
        """Pass these settings to every process that this one starts."""
        os.environ[_INHERITED] = self.model_dump_json()

    @classmethod
    def inherited(cls) -> Self:
        return cls.model_validate_json(os.environ[_INHERITED])


def load_tenants(file: Path | None, policy: str | None) -> dict[str, TenantSettings]:
    """The file's tenants, and OGR_API_KEY's under the empty name. `policy` is for those that name none."""
    tenants = _read(file) if file else {}
    key, approver_key = environment.api_key(), environment.approver_key()
    if key:
        approvers = {"OGR_APPROVER_KEY": [approver_key]} if approver_key else {}
        try:
            tenants[""] = TenantSettings(keys=[key], approvers=approvers)
        except ValidationError as error:
            problem = error.errors()[0]
            variable = "OGR_API_KEY" if problem["loc"][0] == "keys" else "OGR_APPROVER_KEY"
            raise PolicyError(f"{variable}: {_problem(problem)}") from None
    elif approver_key:
        raise PolicyError(
            'OGR_APPROVER_KEY goes with OGR_API_KEY; in a tenants file, list "approvers" instead'
        )
    if not tenants:
        raise PolicyError("the server needs a key: set OGR_API_KEY, or pass --tenants FILE")
    owners: dict[str, str] = {}
    for name, tenant in tenants.items():
        for digest, owner in _owners(name, tenant):
            if owners.setdefault(digest, owner) != owner:
                where = f"{file}: " if file else ""
                raise PolicyError(f"{where}{owners[digest]} and {owner} share a key; give each its own")
        own = str(locate(tenant.policy, file.parent)) if file and tenant.policy else policy
        tenants[name] = tenant.model_copy(update={"policy": own})
    return tenants


def _owners(name: str, tenant: TenantSettings) -> Iterator[tuple[str, str]]:
    """Each key's digest, with words for whose it is. So no agent's key is ever an approver's too."""
    yield from ((digest, f'"{name}"' if name else "OGR_API_KEY") for digest in tenant.keys)
    for person, keys in tenant.approvers.items():
        yield from ((digest, f'the approver "{person}" of "{name}"' if name else person) for digest in keys)


def _read(file: Path) -> dict[str, TenantSettings]:
    if not file.exists():
        raise PolicyError(f"{file}: no such file; check the path")
    try:
        return _TenantsFile.model_validate(read_json(file)).tenants
    except ValidationError as error:
        places = ((".".join(str(step) for step in e["loc"] if step != "[key]"), e) for e in error.errors())
        lines = (": ".join(filter(None, [str(file), place, _problem(e)])) for place, e in places)
        raise PolicyError("\n".join(lines)) from None


def _problem(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        model = TenantSettings if len(error["loc"]) > 1 else _TenantsFile
        return f"unknown setting; {suggest(str(error['loc'][-1]), model.model_fields)}"
    return {
        "missing": "this is required; add it",
        "too_short": "must not be empty",
        "list_type": "must be a list, in square brackets",
        "model_type": "must be an object, in braces",
        "dict_type": "must be an object, in braces",
    }.get(error["type"], error["msg"].removeprefix("Value error, "))
