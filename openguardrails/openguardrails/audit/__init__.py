"""The audit trail: JSON Lines, one record for each decision, chained by hashes."""

from openguardrails.audit.reader import Check, read_records, verify
from openguardrails.audit.writer import AuditLog

__all__ = ["AuditLog", "Check", "read_records", "verify"]
