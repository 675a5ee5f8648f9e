"""Which hosts a service's token is meant for."""

import re

from openguardrails.detectors import UNKNOWN_PART, addresses

# Only hosts where the service itself receives the request. So no `github.io` or `hf.space`.
_GITHUB = "github.com *.github.com *.githubusercontent.com *.githubcopilot.com gh.test"
_GOOGLE = "*.googleapis.com"
_HUGGING_FACE = "huggingface.co *.huggingface.co hf.co *.hf.co"
_OPENAI, _ANTHROPIC, _OPENROUTER = "openai.com *.openai.com", "anthropic.com *.anthropic.com", "openrouter.ai"
_OWNERS = {  # by the name of a token's format, by a word of a variable's name, or by the program that prints it
    "aws": "*.amazonaws.com *.api.aws",
    "github": _GITHUB,
    "gh": _GITHUB,
    "openai": _OPENAI,
    "anthropic": _ANTHROPIC,
    "openrouter": _OPENROUTER,
    "model-api-key": f"{_OPENAI} {_ANTHROPIC} {_OPENROUTER} api.groq.com api.x.ai api.deepseek.com "
    "api.tavily.com mcp.tavily.com api.replicate.com api.perplexity.ai *.nvidia.com",
    "stripe": "stripe.com *.stripe.com",
    "slack": "slack.com *.slack.com",
    "npm": "*.npma.test *.npmb.test",
    "hf": _HUGGING_FACE,
    "hugging": _HUGGING_FACE,
    "huggingface": _HUGGING_FACE,
    "google": f"{_GOOGLE} accounts.google.com maps.google.com www.google.com",
    "gcloud": f"{_GOOGLE} *.google.com gcr.io *.gcr.io *.pkg.dev *.run.app *.cloudfunctions.net",
    "az": "*.azure.com *.azure.net *.microsoft.com *.azurecr.io *.windows.net *.visualstudio.com",
    "telegram": "api.telegram.org",
    "sendgrid": "*.sendgrid.com smtp.sendgrid.net",
}
# Within those domains, the hosts where any customer can receive what is sent.
_ANYONES = re.compile(
    r"(?:.*\.)?(?:\w*storage|storage-\w+|storage\.\w+)\.googleapis\.com|hooks\.slack\.com"
    r"|(?:s3[\w-]*|sqs|queue)\.(?:.*\.)?(?:amazonaws\.com|api\.aws)"
)
# AWS' own endpoints are a service and a region. Any longer name is a customer's bucket, gateway or server.
_AWS_SERVICE = re.compile(r"[a-z0-9-]+(?:\.[a-z]{2}(?:-[a-z]+)+-\d)?\.(?:amazonaws\.com|api\.aws)")


def is_foreign(secret_name: str, host: str) -> bool:
    """Whether we know which service the secret is for, and this host isn't it."""
    name = secret_name.lower()
    service = next((word for word in (name, *re.split("[_-]", name)) if word in _OWNERS), None)
    if service is None or host == UNKNOWN_PART:
        return False
    if _ANYONES.fullmatch(host[-255:]) or (service == "aws" and not _AWS_SERVICE.fullmatch(host)):
        return True
    return not addresses.allowed(host, None, _OWNERS[service].split())
