#!/usr/bin/env bash
# The last step of action.yml: run the job named JOB, and tell GitHub how it went.
set -euo pipefail
here=$(dirname -- "$0")
# shellcheck source-path=SCRIPTDIR
source "$here/signals.sh"

case $JOB in
  pull-request | nightly-compare | nightly-shard | weekly) set -- ;;
  # download-artifact gives an artifact a folder of its own only if there are several.
  nightly-merge) if [[ -f $SHARDS/grapfuzz.json ]]; then set -- "$SHARDS"; else set -- "$SHARDS"/*/; fi ;;
  *) echo "job takes pull-request, nightly-compare, nightly-shard, nightly-merge or weekly" >&2 && exit 2 ;;
esac

# Code scanning shows an alert only on a file of the repository, and the workflow is sure to be one.
workflow=${GITHUB_WORKFLOW_REF#"$GITHUB_REPOSITORY/"}
export GRAPFUZZ_ANCHOR=${GRAPFUZZ_ANCHOR:-${workflow%@refs/*}} GRAPFUZZ_REPORTS=grapfuzz-reports
export PATH=$RUNNER_TEMP/grapfuzz/bin:$PATH

# Nothing that TensorFlow or a case says is to be read as a workflow command.
token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$token"
relayed "$here/$JOB.sh" "$@" 2>&1
echo "::$token::"

if [[ -f $GRAPFUZZ_REPORTS/summary.md ]]; then cat "$GRAPFUZZ_REPORTS/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
if ((status <= 1)); then echo finished=true >>"$GITHUB_OUTPUT"; fi
if [[ -f $GRAPFUZZ_REPORTS/junit.xml ]]; then echo reported=true >>"$GITHUB_OUTPUT"; fi
if ((status == 1)) && [[ $FAIL_ON_FINDING == false ]]; then status=0; fi
exit "$status"
