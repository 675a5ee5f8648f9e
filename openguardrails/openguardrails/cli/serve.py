"""`ogr serve`."""

from pathlib import Path

import click

from openguardrails.cli.common import policy_option
from openguardrails.contract import limits
from openguardrails.contract.errors import OGRError, missing_extra

_POSITIVE = click.FloatRange(0, 3600, min_open=True)


@click.command(context_settings={"show_default": True})
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8787, help="The port to listen on.")
@click.option("--workers", type=click.IntRange(1), default=1, help="How many processes judge.")
@policy_option
@click.option("--tenants", type=click.Path(path_type=Path), metavar="FILE", help="Keys and their policies.")
@click.option(
    "--rate", type=click.IntRange(1), default=120_000, help="Requests a minute, by tenant and worker."
)
@click.option("--max-body-mb", type=_POSITIVE, default=16, help="A larger event is blocked.")
@click.option("--deadline", type=_POSITIVE, default=3, help="Seconds after which the answer is block.")
def serve(
    host: str,
    port: int,
    workers: int,
    policy: str | None,
    tenants: Path | None,
    rate: int,
    max_body_mb: float,
    deadline: float,
) -> None:
    """Answer the OGR v1.0 HTTP API. It needs OGR_API_KEY or --tenants.

    With OGR_APPROVER_KEY, or a tenant's approvers, a person can list, release and drop holds at /v1/holds.
    """
    try:
        from openguardrails.server.app import run
        from openguardrails.server.settings import Settings, load_tenants
    except ImportError as error:
        raise OGRError(f"the server needs {missing_extra('server')} ({error})") from error
    settings = Settings(
        tenants=load_tenants(tenants, policy),
        requests_per_minute=rate,
        body_bytes=int(max_body_mb * limits.MB),
        deadline_seconds=deadline,
    )
    try:
        run(settings, host, port, workers)
    except SystemExit as stopped:  # uvicorn has exit codes of its own
        raise SystemExit(int(bool(stopped.code))) from None
