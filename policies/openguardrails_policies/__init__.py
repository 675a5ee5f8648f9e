"""Data: the preset policies, a policy's JSON Schema, and what we know of hosts, programs, places and secrets."""

from pathlib import Path

SCHEMA = Path(__file__).with_name("policy.schema.json")
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.json"))}
HOSTS = Path(__file__).with_name("hosts")
"""A folder with one profile for each host."""
PROGRAMS = Path(__file__).with_name("programs")
"""A folder of program specs. Several files may add to one program."""
PLACES = Path(__file__).with_name("places.json")
PROCESSES = Path(__file__).with_name("processes.json")
"""The names that many processes share."""
SECRET_NAMES = Path(__file__).with_name("secret_names.json")
SECRET_FORMATS = Path(__file__).with_name("secret_formats.json")
SECRET_FILES = Path(__file__).with_name("secret_files.json")
SPELLINGS = Path(__file__).with_name("spellings.json")
"""Which spellings of a program's arguments do the same."""
