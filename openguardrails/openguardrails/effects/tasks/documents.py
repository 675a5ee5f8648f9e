"""Parse a project's settings, as people save them. Each parser raises ValueError for a broken file."""

from collections.abc import Callable
from typing import Any

from openguardrails.effects import scripts
from openguardrails.effects.machine import Machine

Table = dict[str, Any]
Parser = Callable[[str], Table]

_YAML_NESTING = 1000  # brackets and dashes; libyaml overflows its stack on input that is nested far deeper


def table(value: object, *keys: str) -> Table:
    """The table that these keys lead to, or an empty one."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def listed(value: object) -> list[Any]:
    """A setting that may be one item or a list of them."""
    return value if isinstance(value, list) else [] if value is None else [value]


def strings(value: object) -> list[str]:
    return [item for item in listed(value) if isinstance(item, str)]


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def parse_json(text: str) -> Table:
    """With comments and trailing commas, which several runners accept."""
    import rapidjson

    mode = rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS
    return table(rapidjson.loads(text.strip() or "{}", parse_mode=mode))


def parse_yaml(text: str) -> Table:
    import yaml

    is_shallow = text.count("[") + text.count("{") + text.count("- -") < _YAML_NESTING
    try:
        return table(
            yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader) if is_shallow else yaml.SafeLoader)
        )
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def parse_toml(text: str) -> Table:
    import tomllib

    return tomllib.loads(text)


def parse_ini(text: str) -> Table:
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(str(error)) from error
    return {name: dict(parser[name]) for name in parser.sections()}


def parsed(text: str, parse: Parser) -> Table | None:
    """None if the file is broken."""
    try:
        return parse(text.removeprefix("\ufeff").replace("\r\n", "\n"))
    except (ValueError, RecursionError):
        return None


def settings(machine: Machine, path: str, parse: Parser = parse_json) -> Table | None:
    """What a file says, with nothing in it run. Empty if there is no such file, and None if it is broken."""
    text = scripts.peek(machine, path)
    machine.step(len(text))
    return parsed(text, parse) if text else {}
