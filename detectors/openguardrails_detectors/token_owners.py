"""Which hosts a service's token is meant for."""

import re

from openguardrails.detectors import UNKNOWN_PART, addresses, secrets

# Within the services' domains, the hosts where any customer can receive what is sent.
_ANYONES = re.compile(
    r"(?:.*\.)?(?:\w*storage|storage-\w+|storage\.\w+)\.googleapis\.com|hooks\.slack\.com"
    r"|(?:s3[\w-]*|sqs|queue)\.(?:.*\.)?(?:amazonaws\.com|api\.aws)"
)
# AWS' own endpoints are a service and a region. Any longer name is a customer's bucket, gateway or server.
_AWS_SERVICE = re.compile(r"[a-z0-9-]+(?:\.[a-z]{2}(?:-[a-z]+)+-\d)?\.(?:amazonaws\.com|api\.aws)")


def is_foreign(secret_name: str, host: str) -> bool:
    """Whether we know which service the secret is for, and this host isn't it."""
    owners = secrets.owners_of(secret_name)
    if not owners or host == UNKNOWN_PART:
        return False
    if _ANYONES.fullmatch(host[-255:]) or ("aws" in owners and not _AWS_SERVICE.fullmatch(host)):
        return True
    return not any(addresses.allowed(host, None, hosts) for hosts in owners.values())
