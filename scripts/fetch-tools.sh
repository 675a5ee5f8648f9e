#!/usr/bin/env bash
# Put the real programs that the tests use into .tools/bin, unless PATH already has them.
# It tries every one, and exits 1 with the names of those it couldn't get.
set -uo pipefail

tools="$(cd "$(dirname "$0")/.." && pwd)/.tools"
srt_version=0.0.84
export PATH="$tools/bin:$PATH"
mkdir -p "$tools/bin"

has() { command -v "$1" >/dev/null; }

conda_link() { # PROGRAM PACKAGE
  has micromamba && micromamba create --quiet --yes --prefix "$tools/conda/$2" --override-channels \
    --channel conda-forge "$2" >/dev/null && ln -sf "../conda/$2/bin/$1" "$tools/bin/$1"
}

from_conda() { has "$1" || conda_link "$@"; }

from_apt() { # PROGRAM PACKAGE
  has "$1" && return
  [ "$(id -u)" = 0 ] && has apt-get && apt-get -qq update &&
    DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 install \
      --no-install-recommends "$2" >/dev/null
}

# It is unpacked, since installing it would set up a service.
rsyslog_from_apt() {
  has rsyslogd && return
  local root="$tools/rsyslog" modules
  mkdir -p "$root" && (
    cd "$root" && get() { apt-get -qq download rsyslog libestr0 libfastjson4 2>/dev/null; }
    { get || { apt-get -qq update && get; }; } && for file in *.deb; do dpkg -x "$file" . && rm "$file"; done
  ) && modules=$(echo "$root"/usr/lib/*/rsyslog) &&
    printf '#!/bin/sh\nLD_LIBRARY_PATH="%s/.." exec "%s/usr/sbin/rsyslogd" -M "%s" "$@"\n' \
      "$modules" "$root" "$modules" >"$tools/bin/rsyslogd" && chmod +x "$tools/bin/rsyslogd"
}

# srt asks for Node 22 or later.
node -e 'process.exit(+(parseInt(process.versions.node) < 22))' 2>/dev/null || conda_link node nodejs
if [ -e "$tools/bin/node" ]; then ln -sf ../conda/nodejs/bin/npm "$tools/bin/npm"; fi
if [ ! -e "$tools/bin/srt" ] && has npm; then
  npm install --silent --prefix "$tools/npm" --no-package-lock --no-audit --no-fund --ignore-scripts \
    "@anthropic-ai/sandbox-runtime@$srt_version" && ln -sf ../npm/node_modules/.bin/srt "$tools/bin/srt"
fi
# The coding agents stay off PATH. Tests start them from here, in a network of their own.
hosts=(@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 @github/copilot@1.0.102)
if [ ! -e "$tools/hosts/node_modules/.bin/claude" ] && has npm; then
  npm install --silent --prefix "$tools/hosts" --no-package-lock --no-audit --no-fund "${hosts[@]}" &
fi
if [ ! -e "$tools/mcp/node_modules/.bin/mcp-server-everything" ] && has npm; then
  npm install --silent --prefix "$tools/mcp" --no-package-lock --no-audit --no-fund --ignore-scripts \
    @modelcontextprotocol/server-{filesystem,everything}@2026.8.31
fi
from_conda opa opa
from_conda regal regal
from_conda valkey-server valkey-server
from_conda rg ripgrep || from_apt rg ripgrep
from_conda rsync rsync || from_apt rsync rsync
from_conda unzip unzip || from_apt unzip unzip
from_conda git-lfs git-lfs || from_apt git-lfs git-lfs
wanted=(node srt opa regal valkey-server rg rsync unzip git-lfs)
if [ "$(uname)" = Linux ]; then
  from_conda bwrap bubblewrap || from_apt bwrap bubblewrap
  from_conda socat socat || from_apt socat socat
  from_apt chromium chromium
  from_apt cmake cmake
  from_apt automake automake
  rsyslog_from_apt
  wanted+=(bwrap socat chromium cmake automake rsyslogd)
fi

wait
missing=()
[ -e "$tools/hosts/node_modules/.bin/claude" ] || missing+=("the coding agents")
[ -e "$tools/mcp/node_modules/.bin/mcp-server-everything" ] || missing+=("the MCP servers")
for program in "${wanted[@]}"; do has "$program" || missing+=("$program"); done
if [ ${#missing[@]} -gt 0 ]; then
  echo "Could not get: ${missing[*]}. The tests that need them will skip." >&2
  exit 1
fi
