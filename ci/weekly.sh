#!/usr/bin/env bash
# Prune the corpus, and say what the fuzzer has and has not reached. Arguments go to `grapfuzz corpus prune`.

# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "$0")/common.sh"

target=--target=${GRAPFUZZ_TARGET:-nightly}
grapfuzz corpus prune --out="$out" "$target" "$@" | tool tee -- "$reports/coverage.txt"
grapfuzz coverage "$target" -- "$out" | tool tee -a -- "$reports/coverage.txt"
grapfuzz coverage "$target" --json -- "$out" | put "$reports/coverage.json"
# Indented, it is a block of code whatever it holds.
{ printf '## grapfuzz: coverage\n\n' && tool sed -- 's/^/    /' "$reports/coverage.txt"; } | put "$reports/summary.md"
