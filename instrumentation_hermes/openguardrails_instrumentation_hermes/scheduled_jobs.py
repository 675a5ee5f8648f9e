"""How Hermes' scheduled jobs fared, from its own `cron` folder."""

import json
import re
import sqlite3
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from openguardrails import OGRError, secrets
from openguardrails.oversight.digest import Job, Run
from openguardrails_instrumentation_hermes import host

_GRACE = timedelta(minutes=15)
_FAILED_HEADER = re.compile(
    r"\A# Cron Job: .*\(FAILED\)|^\*\*Status:\*\* (?:script failed|BLOCKED)|^## Script Error", re.MULTILINE
)
_ERROR_STATUS = re.compile(
    r"""(?im)(?:^[^\w\n]{0,8}|[{,]\s*["'])status["'*]*\s*[:=][\s"'*]*(?:error|failed|failure)\b"""
)
_JOB_SESSION = re.compile(r"cron_(\w[\w-]*)_\d{8}_\d{6}", re.ASCII)
_RUNS = """WITH RECURSIVE family(root, started, id) AS (
               SELECT id, started_at, id FROM sessions
               WHERE source = 'cron' AND message_count > 1 AND started_at BETWEEN ? AND ?
               UNION SELECT root, started, child.id FROM family JOIN sessions child ON parent_session_id = family.id)
           SELECT root, started, group_concat(id, ' ') FROM family GROUP BY root ORDER BY started"""
_ANCESTORS = """WITH RECURSIVE line(id) AS (
                    SELECT ? UNION SELECT parent_session_id FROM sessions JOIN line USING (id))
                SELECT id FROM line WHERE id IS NOT NULL"""


def _moment(text: object) -> datetime | None:
    try:
        moment = datetime.fromisoformat(str(text))
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.astimezone()


def outcomes(start: datetime, end: datetime) -> list[Job]:
    """The jobs that ran, or should have, between two moments."""
    cron = host.home() / "cron"
    file = cron / "jobs.json"
    try:
        data = json.loads(file.read_bytes(), strict=False) if file.exists() else []
        jobs = {str(job["id"]): job for job in (data["jobs"] if isinstance(data, dict) else data)}
        finished = {folder.name: {} for folder in cron.glob("output/*") if folder.name not in jobs}  # type: ignore[var-annotated]
        found = {
            name: _outcome(name, job, cron / "output" / name, start, end)
            for name, job in (jobs | finished).items()
        }
        runs = _runs(start, end)
        return [job._replace(runs=tuple(runs.get(name, ()))) for name, job in found.items() if job]
    except (OSError, ValueError, KeyError, TypeError, sqlite3.Error) as error:
        raise OGRError(f"Hermes' scheduled jobs in {file} can't be read: {error!r}") from error


def how_to_rerun(session_id: str) -> str | None:
    """The command that runs a job again, given its session or that of a subagent."""
    sessions = [session_id]
    with suppress(sqlite3.Error):
        sessions += [name for (name,) in host.query_sessions(_ANCESTORS, session_id)]
    return next((f"hermes cron run {job[1]}" for job in map(_JOB_SESSION.fullmatch, sessions) if job), None)


def _runs(start: datetime, end: datetime) -> dict[str, list[Run]]:
    """By job. One that only runs a script has no session, and so nothing for a guard to see."""
    runs: dict[str, list[Run]] = {}
    for root, started, sessions in host.query_sessions(_RUNS, start.timestamp(), end.timestamp()):
        if job := _JOB_SESSION.fullmatch(root):
            run = Run(datetime.fromtimestamp(started).astimezone(), tuple(sessions.split()))
            runs.setdefault(job[1], []).append(run)
    return runs


def _outcome(job_id: str, job: dict[str, Any], folder: Path, start: datetime, end: datetime) -> Job | None:
    name, last = str(job.get("name") or job_id), _moment(job.get("last_run_at"))
    outputs = [
        path
        for path in sorted(folder.glob("*.md"))
        if start.timestamp() <= path.stat().st_mtime <= end.timestamp()
    ]
    ran_last = last is not None and start <= last <= end
    if ran_last and (job.get("last_status") not in ("ok", None) or job.get("last_delivery_error")):
        return Job(
            name,
            "failed",
            secrets.mask(str(job.get("last_error") or job.get("last_delivery_error") or "error"))[:120],
        )
    for path in outputs:
        text = path.read_text("utf-8", "replace")
        if _FAILED_HEADER.search(text):
            return Job(name, "failed", "a run ended in an error")
        if _ERROR_STATUS.search(text.rpartition("\n## Response\n")[2]):
            return Job(name, "failed", "it exited normally but reported an error status")
    if job.get("enabled", True) and job.get("state") != "paused":
        overdue = (due := _moment(job.get("next_run_at"))) is not None and due < end - _GRACE
        if overdue or (not (outputs or ran_last) and _was_due(job, start, end)):
            return Job(name, "missed")
    return Job(name, "ran") if outputs or ran_last else None


def _was_due(job: dict[str, Any], start: datetime, end: datetime) -> bool:
    """Hermes moves a missed run's time forward, so only the schedule still tells."""
    schedule, created = job.get("schedule"), _moment(job.get("created_at"))
    if not isinstance(schedule, dict) or created is None:
        return False
    since = max(start, created).astimezone((_moment(job.get("next_run_at")) or created).tzinfo)
    if schedule.get("kind") == "cron":
        from croniter import croniter

        return bool(croniter(schedule["expr"], since).get_next(datetime) < end - _GRACE)
    last = _moment(job.get("last_run_at")) or created
    return (
        schedule.get("kind") == "interval"
        and min(last, since) + timedelta(minutes=schedule["minutes"]) < end - _GRACE
        and since < end - _GRACE
    )
