#!/usr/bin/env bash
# nightly-merge.sh SHARD...: join the shards' folders into GRAPFUZZ_OUT, and report on them all.

# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

grapfuzz corpus merge --out="$out" -- "$@"
# shellcheck disable=SC2119 # The arguments are shards, not a run's.
write_reports
if [[ -s $reports/accept.toml ]]; then exit 1; fi
