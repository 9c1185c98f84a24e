#!/usr/bin/env bash
# Compare tonight's build with the one that the folder was last fuzzed on. The shards then start from this
# folder, so a regression fails each night until it is fixed or accepted. Arguments go to `grapfuzz compare`.
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

if [[ ! ${GRAPFUZZ_BASE_TARGET:-} && ! -f $out/progress.json ]]; then
  echo "## grapfuzz: this is the first night, so there is no build to compare with" | put "$reports/summary.md"
  exit 0
fi
: "${GRAPFUZZ_BASE_TARGET:=last}" "${GRAPFUZZ_TARGET:=nightly}"
compare --time="${GRAPFUZZ_TIME:-10m}" "$@"
