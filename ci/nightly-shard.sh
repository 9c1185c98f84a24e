#!/usr/bin/env bash
# One of the night's shards. Start each from a copy of the last merged folder; each draws its own seed.
# Arguments go to `grapfuzz run`.

# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

: "${GRAPFUZZ_TARGET:=nightly}"
fuzz --time="${GRAPFUZZ_TIME:-1h}" "$@"
