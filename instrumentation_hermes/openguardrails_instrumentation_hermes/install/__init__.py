"""The parts of `installation`: what goes into Hermes' home, and how it is checked."""
