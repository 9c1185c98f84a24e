#!/usr/bin/env bash
# Replay the stored findings and corpus, then fuzz. Set GRAPFUZZ_BASE_TARGET, and only what the change
# has broken fails the job. Arguments go to `grapfuzz run`.

# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

fuzz --time="${GRAPFUZZ_TIME:-12m}" "$@"
