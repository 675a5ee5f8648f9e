# METADATA
# title: OpenGuardrails egress
# description: Whether a sandbox may reach input.host on input.port. The hosts are data, never code.
package ogr.egress

import data.ogr.sandbox

# METADATA
# entrypoint: true
default allow := false

allow if {
	is_string(input.host)
	some entry in sandbox.hosts
	_covers_host(entry, lower(input.host))
	_covers_port(entry, object.get(input, "port", null))
}

_covers_host(entry, host) if entry.host == host

_covers_host(entry, host) if endswith(host, entry.suffix)

_covers_port(entry, _) if not entry.port

_covers_port(entry, port) if entry.port == port
