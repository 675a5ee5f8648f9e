"""Find and mask secrets."""

from openguardrails.contract.secret_names import is_secret_variable, kind_of, mentions_secret
from openguardrails.secrets.env_files import is_for_tests, is_template, variables_in
from openguardrails.secrets.finding import (
    MASK,
    Secret,
    find,
    mask,
    mask_data,
    mask_phrases,
    may_find,
    may_hold_secret,
)
from openguardrails.secrets.formats import owners_of
from openguardrails.secrets.values import could_be_secret

__all__ = [
    "MASK",
    "Secret",
    "could_be_secret",
    "find",
    "is_for_tests",
    "is_secret_variable",
    "is_template",
    "kind_of",
    "mask",
    "mask_data",
    "mask_phrases",
    "may_find",
    "may_hold_secret",
    "mentions_secret",
    "owners_of",
    "variables_in",
]
