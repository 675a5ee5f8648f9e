"""Who may ask, under which policy, and within which limits."""

import os
import re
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


def _folder(path: str) -> str:
    if not path.startswith("/"):
        raise ValueError('must be an absolute path, such as "/workspace"')
    return path.rstrip("/") or "/"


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


class TenantSettings(_Commented):
    keys: Annotated[list[Annotated[str, AfterValidator(_key)]], Field(min_length=1)]
    policy: Text | None = None
    requests_per_minute: Annotated[int, Field(gt=0), BeforeValidator(_number)] | None = None
    workspace: Annotated[Text, AfterValidator(_folder)] | None = None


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
    if key := environment.api_key():
        try:
            tenants[""] = TenantSettings(keys=[key])
        except ValidationError as error:
            raise PolicyError(f"OGR_API_KEY: {_problem(error.errors()[0])}") from None
    if not tenants:
        raise PolicyError("the server needs a key: set OGR_API_KEY, or pass --tenants FILE")
    owners: dict[str, str] = {}
    for name, tenant in tenants.items():
        for digest in tenant.keys:
            if owners.setdefault(digest, name) != name:
                other = f'"{name}"' if name else "OGR_API_KEY"
                raise PolicyError(f'{file}: "{owners[digest]}" and {other} share a key; give each its own')
        own = str(locate(tenant.policy, file.parent)) if file and tenant.policy else policy
        tenants[name] = tenant.model_copy(update={"policy": own})
    return tenants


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
