#!/usr/bin/env bash
# nightly-merge.sh SHARD...: join the shards' folders into GRAPFUZZ_OUT, and report on them all.
# It fails if one has failed, or if there are fewer than GRAPFUZZ_SHARDS. What they have found is kept.
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

shards=()
for shard; do
  if [[ -f $shard/grapfuzz.json ]]; then shards+=("$shard"); fi
done
if ((${#shards[@]} == 0)); then
  echo "grapfuzz: no shard has left an output folder" >&2
  exit 2
fi

grapfuzz corpus merge --out="$out" --expect="${GRAPFUZZ_SHARDS:-$#}" -- "${shards[@]}"
"${report[@]}" --exit-code -- "$out" || exit
