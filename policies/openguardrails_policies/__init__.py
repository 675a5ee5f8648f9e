"""Data: the preset policies, the JSON Schema of a policy file, and what we know of hosts, programs and places."""

from pathlib import Path

SCHEMA = Path(__file__).with_name("policy.schema.json")
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.json"))}
HOSTS = Path(__file__).with_name("hosts")
"""A folder with one profile for each host."""
PROGRAMS = Path(__file__).with_name("programs")
"""A folder of program specs. Several files may add to one program."""
PLACES = Path(__file__).with_name("places.json")
