"""The decision point: detectors are found, asked and composed here."""
