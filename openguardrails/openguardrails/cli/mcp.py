"""`ogr mcp`."""

import sys
from collections.abc import Callable
from functools import partial
from urllib.parse import urlsplit

import click

from openguardrails import Guard, OGRError
from openguardrails.adapters.mcp import headers, servers, serving
from openguardrails.adapters.mcp.process import Process
from openguardrails.cli.common import policy_option


def _plain(_context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
    if name is not None and not servers.plain_name(name):
        raise click.BadParameter("use letters from a to z, digits and hyphens")
    return name and servers.plain_name(name)


def _web_address(_context: click.Context, _parameter: click.Parameter, url: str | None) -> str | None:
    if url is None:
        return None
    try:
        parts = urlsplit(url := url.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    except ValueError:
        pass
    raise click.BadParameter("write it as https://HOST/PATH")


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, type=click.UNPROCESSED)
@click.option("--url", callback=_web_address, help="A streamable HTTP server, in place of COMMAND.")
@click.option(
    "--header",
    "header_lines",
    multiple=True,
    metavar="'NAME: VALUE'",
    help="Send this to --url. ${VARIABLE} stands for its value. Repeatable.",
)
@click.option("--name", callback=_plain, help="The server's name, as in mcp__NAME__TOOL.")
@click.option("--client", callback=_plain, help="Proxies with the same client share what was read.")
@click.option("--local/--remote", default=None, help="Whether the server's paths are on this disk.")
@policy_option
def mcp(
    command: tuple[str, ...],
    url: str | None,
    header_lines: tuple[str, ...],
    name: str | None,
    client: str | None,
    local: bool | None,
    policy: str | None,
) -> None:
    """Guard an MCP server. Have your client run this in place of the server's COMMAND."""
    if bool(command) == bool(url):
        raise click.UsageError("give the server's command after --, or its --url, but not both")
    transport: Callable[[], serving.Transport]
    if url:
        from openguardrails.adapters.mcp.endpoint import Endpoint

        try:
            given = headers.given(header_lines)
        except OGRError as error:
            raise click.UsageError(str(error)) from None
        server = servers.from_url(url, name)
        server = server._replace(secrets=server.secrets | given.secrets)
        transport = partial(Endpoint, url, server.url, given.headers)
    elif header_lines:
        raise click.UsageError("--header needs --url")
    else:
        server, transport = servers.from_command(command, name), partial(Process, command)
    server = server if local is None else server._replace(is_local=local)
    sys.exit(serving.serve(Guard(policy, local=server.is_local), server, transport, client))
