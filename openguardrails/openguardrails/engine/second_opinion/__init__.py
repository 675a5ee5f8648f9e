"""`clearing.intent`: a model that never reads a result says whether the user's request needs a call."""
