# shellcheck shell=bash
# What the jobs share. They take these variables, and an empty one counts as not set:
#
#   GRAPFUZZ_OUT          the output folder                        grapfuzz-out
#   GRAPFUZZ_REPORTS      where the reports go                     grapfuzz-reports
#   GRAPFUZZ_OPTIMIZER    grappler or xla                          grappler
#   GRAPFUZZ_TARGET       the TensorFlow to test                   the job's own default
#   GRAPFUZZ_BASE_TARGET  the TensorFlow to compare with
#   GRAPFUZZ_TIME         for replay and fuzzing together          the job's own default
#   GRAPFUZZ_KNOWN        your list of known bugs
#   GRAPFUZZ_ANCHOR       the file to attach SARIF alerts to       your list of known bugs
#
# Exit status: 0 nothing new, 1 a new finding, 2 bad input, 3 grapfuzz, the target or the machine failed.

set -euo pipefail

# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/signals.sh"
# shellcheck source-path=SCRIPTDIR
source "$(dirname -- "${BASH_SOURCE[0]}")/text.sh"

out=${GRAPFUZZ_OUT:-grapfuzz-out}
reports=${GRAPFUZZ_REPORTS:-grapfuzz-reports}
anchor=${GRAPFUZZ_ANCHOR:-${GRAPFUZZ_KNOWN:-}}

# A tool that fails with 1 must not pass for a finding.
set -E
trap 'exit $(($? == 2 ? 2 : 3))' ERR

# However the job ends, no earlier report passes for its own.
tool mkdir -p -- "$reports"
tool rm -f -- "$reports"/{junit.xml,findings.sarif,accept.toml,report.html}
echo "## grapfuzz could not finish: see the job's log" | put "$reports/summary.md"

report=(grapfuzz report --into="$reports" ${anchor:+"--anchor=$anchor"})

# campaign COMMAND ARGUMENTS...: run `grapfuzz COMMAND`, report, and exit with its status.
campaign() {
  local argument status
  for argument; do
    if [[ $argument == --strict ]]; then report+=(--strict); fi
  done
  # A run that fails before it opens the folder would leave the record of the one before.
  tool rm -f -- "$out/last-run.json"
  relayed grapfuzz "$1" --out="$out" \
    ${GRAPFUZZ_OPTIMIZER:+"--optimizer=$GRAPFUZZ_OPTIMIZER"} \
    ${GRAPFUZZ_KNOWN:+"--known=$GRAPFUZZ_KNOWN"} "${@:2}"
  if [[ -f $out/last-run.json ]]; then "${report[@]}" -- "$out"; fi
  exit $((status > 2 ? 3 : status))
}

fuzz() {
  campaign run --replay ${GRAPFUZZ_TARGET:+"--target=$GRAPFUZZ_TARGET"} \
    ${GRAPFUZZ_BASE_TARGET:+"--base-target=$GRAPFUZZ_BASE_TARGET"} "$@"
}

compare() {
  campaign compare "$@" -- "$GRAPFUZZ_BASE_TARGET" ${GRAPFUZZ_TARGET:+"$GRAPFUZZ_TARGET"}
}
