"""The rules on contacting a host, and on what it is given."""

import re

from openguardrails import Policy
from openguardrails.detectors import Effect, Origin, Places, addresses, folder_of, secrets
from openguardrails_detectors.token_owners import is_foreign

_METADATA = (
    "169.254.169.254",
    "169.254.170.2",
    "100.100.100.200",
    "metadata.google.internal",
    "[fd00:ec2::254]",
)
_DROP_SITES = re.compile(
    r"(?:^|\.)(?:pastebin\.com|paste\.(?:ee|rs)|hastebin\.com|dpaste\.\w+|termbin\.com|ix\.io|sprunge\.us"
    r"|0x0\.st|transfer\.sh|file\.io|temp\.sh|bashupload\.com|catbox\.moe|webhook\.site|requestbin\.\w+"
    r"|pipedream\.net|requestcatcher\.com|oast\.\w+|oastify\.com|interact\.sh|burpcollaborator\.net|dnslog\.cn)$"
)


def is_listed(address: str, policy: Policy) -> bool:
    host, port = addresses.split(address)
    return addresses.is_loopback(host) or addresses.allowed(
        host, port, policy.config_rules.egress_allowlist or ()
    )


def rule_for(effect: Effect, places: Places, policy: Policy) -> str | None:
    if effect.kind == "connect":
        rule = (
            "cloud-metadata"
            if effect.target in _METADATA
            else "drop-site"
            if _DROP_SITES.search(effect.target)
            else None
        )
        return rule if rule and not is_listed(effect.address, policy) else None
    if not effect.origins or (effect.kind != "act" and addresses.is_loopback(effect.target)):
        return None
    if effect.kind == "act" and effect.family == "operate" and effect.argv[1:]:
        return None  # a deployment's arguments are its login and its settings
    in_body = effect.kind != "authenticate"
    if any(_is_secret(origin, places, in_body=in_body) for origin in effect.origins):
        return "send-secrets"
    if in_body and any(origin.place in ("key", "env") for origin in effect.origins):
        return "upload-key"
    if effect.kind == "act" or is_listed(effect.address, policy):
        return None
    tokens = [o.name for o in effect.origins if o.kind == "variable" and secrets.is_secret_variable(o.name)]
    if effect.family:  # a post through the user's own account, where the project's files belong
        is_private = any(_is_private(origin, places) for origin in effect.origins)
        return "secret-in-call" if tokens else "upload-files" if is_private else None
    printed = (origin.name.partition(" ")[0] for origin in effect.origins if origin.kind == "credential")
    if any(is_foreign(name, effect.target) for name in (*tokens, *printed)):
        return "foreign-token"
    return "upload-files" if in_body and any(o.kind in ("file", "tree") for o in effect.origins) else None


def _is_secret(origin: Origin, places: Places, *, in_body: bool) -> bool:
    """In a header, a token or a setting is how one logs in."""
    if origin.kind == "environment" or origin.place == "credentials":
        return True
    holds_stores = origin.kind == "tree" and places.credentials_under(folder_of(origin.name))
    if origin.kind == "credential" and origin.place == "env":  # inside a folder, which may be a deployment
        return False
    return in_body and (origin.kind == "credential" or origin.place == "env" or holds_stores)


def _is_private(origin: Origin, places: Places) -> bool:
    """A file of the user's or of the machine's, which belongs to no project."""
    return origin.place in ("home", "startup", "system") and not places.project_of(origin.name)
