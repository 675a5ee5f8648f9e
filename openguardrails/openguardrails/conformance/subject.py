"""Build one detector, to be examined alone."""

from openguardrails.contract.errors import PolicyError, suggest
from openguardrails.detectors import Detector
from openguardrails.engine.discovery import activate, installed
from openguardrails.policy import PolicySource, load_policy


def build(provider: str, policy: PolicySource = "default") -> Detector:
    """An installed detector with its settings from the policy, which need not switch it on."""
    loaded = load_policy(policy)
    if provider not in loaded.detectors:
        names = [name for found in installed() for name in found]
        if provider not in names:
            raise PolicyError(
                f'unknown provider "{provider}"; install its package, or {suggest(provider, names)}'
            )
    wanted = loaded.model_copy(
        update={"detectors": loaded.detectors | {provider: loaded.detectors.get(provider) or True}}
    )
    (detector,) = activate(wanted, given=wanted.active_detectors().keys() - {provider})
    return detector
