from acme_detector import AcmeInjectionDetector

from openguardrails.conformance import assert_conforms


def test_conforms():
    assert_conforms(AcmeInjectionDetector())
