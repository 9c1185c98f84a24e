#!/usr/bin/env bash
# Compare a change's build with GRAPFUZZ_BASE_TARGET, so that only what the change has broken fails the job.
# Set GRAPFUZZ_BASE_REF to the commit that it is based on, and new cases aim at what it touches. Arguments go
# to `grapfuzz compare`. With no base target the job replays the folder and fuzzes, as a nightly shard does.
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

if [[ ${GRAPFUZZ_BASE_REF:-} ]]; then
  tool git diff --unified=0 --no-color --no-ext-diff --end-of-options "$GRAPFUZZ_BASE_REF...HEAD" -- |
    put "$reports/change.diff"
  set -- --diff="$reports/change.diff" "$@"
fi
set -- --time="${GRAPFUZZ_TIME:-12m}" "$@"
if [[ ${GRAPFUZZ_BASE_TARGET:-} ]]; then compare "$@"; else fuzz "$@"; fi
