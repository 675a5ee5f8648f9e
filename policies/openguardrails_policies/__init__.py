"""The preset policies, and the JSON Schema of a policy file."""

from pathlib import Path

SCHEMA = Path(__file__).with_name("policy.schema.json")
PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.json"))}
