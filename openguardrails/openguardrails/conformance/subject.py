"""Build one detector, to be examined alone."""

from openguardrails.detectors import Detector
from openguardrails.discovery import activate
from openguardrails.policy import PolicySource, load_policy


def build(provider: str, policy: PolicySource = "default") -> Detector:
    """An installed detector with its settings from the policy, which need not switch it on."""
    loaded = load_policy(policy)
    wanted = loaded.model_copy(
        update={"detectors": loaded.detectors | {provider: loaded.detectors.get(provider) or True}}
    )
    (detector,) = activate(wanted, given=wanted.active_detectors().keys() - {provider})
    return detector
