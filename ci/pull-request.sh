#!/usr/bin/env bash
# Replay the stored findings and corpus, and fuzz. Set GRAPFUZZ_BASE_TARGET, and only what the change has
# broken fails the job. Set GRAPFUZZ_BASE_REF to the commit that it is based on, and most new cases aim at
# the rewrites that it touches. Arguments go to `grapfuzz run`.
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

if [[ ${GRAPFUZZ_BASE_REF:-} ]]; then
  git diff --unified=0 --no-color --no-ext-diff --end-of-options "$GRAPFUZZ_BASE_REF...HEAD" >"$reports/change.diff"
  set -- --diff="$reports/change.diff" "$@"
fi
fuzz --time="${GRAPFUZZ_TIME:-12m}" "$@"
