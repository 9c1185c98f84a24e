# shellcheck shell=bash
# What the jobs share. They take these variables, and an empty one counts as not set:
#
#   GRAPFUZZ_OUT          the output folder                        grapfuzz-out
#   GRAPFUZZ_REPORTS      where the reports go                     grapfuzz-reports
#   GRAPFUZZ_TARGET       the TensorFlow to test                   the job's own default
#   GRAPFUZZ_BASE_TARGET  what this one shows too is not new
#   GRAPFUZZ_TIME         for replay and fuzzing together          the job's own default
#   GRAPFUZZ_KNOWN        your list of known bugs
#
# Exit status: 0 nothing new, 1 a new finding, 2 bad input, 3 grapfuzz, the target or the machine failed.

set -euo pipefail

out=${GRAPFUZZ_OUT:-grapfuzz-out}
reports=${GRAPFUZZ_REPORTS:-grapfuzz-reports}

# A tool that fails with 1 must not pass for a finding.
set -E
trap 'exit $(($? == 2 ? 2 : 3))' ERR

# fuzz ARGUMENTS...: replay, fuzz, report, and exit with the run's status.
fuzz() {
  local run status=0
  grapfuzz run --replay --out="$out" \
    ${GRAPFUZZ_TARGET:+"--target=$GRAPFUZZ_TARGET"} \
    ${GRAPFUZZ_BASE_TARGET:+"--base-target=$GRAPFUZZ_BASE_TARGET"} \
    ${GRAPFUZZ_KNOWN:+"--known=$GRAPFUZZ_KNOWN"} "$@" &
  run=$!
  # A job that is cancelled still writes what it has. The signal cuts a wait short, hence the second one.
  trap 'kill -TERM "$run" 2>/dev/null || true; interrupted=yes' INT TERM
  while
    interrupted=
    wait "$run" && status=0 || status=$?
    [[ $interrupted ]]
  do :; done

  if ((status > 1)); then
    # Reports of the stored findings alone would look like a clean run.
    mkdir -p -- "$reports"
    rm -f -- "$reports"/{junit.xml,findings.sarif,accept.toml,report.html}
    echo "## grapfuzz could not finish: see the job's log" >"$reports/summary.md"
    exit $((status == 2 ? 2 : 3))
  fi
  write_reports "$@"
  exit "$status"
}

# write_reports [ARGUMENTS...]: of a run's arguments, only --strict matters here.
write_reports() {
  local argument report=(grapfuzz report)
  for argument; do
    if [[ $argument == --strict ]]; then report+=(--strict); fi
  done
  mkdir -p -- "$reports"
  "${report[@]}" --format=junit -- "$out" >"$reports/junit.xml"
  "${report[@]}" --format=sarif -- "$out" >"$reports/findings.sarif"
  "${report[@]}" --format=markdown -- "$out" >"$reports/summary.md"
  "${report[@]}" --format=known -- "$out" >"$reports/accept.toml"
  "${report[@]}" --format=html -- "$out" >/dev/null
  cp -- "$out/report.html" "$reports/"
  rm -rf -- "$reports/findings"
  if [[ -d $out/findings ]]; then cp -R -- "$out/findings" "$reports/"; fi
}
