name: grapfuzz
description: Fuzz Grappler, TensorFlow's graph optimizer. Reports go to grapfuzz-reports.

inputs:
  job:
    description: pull-request, nightly-shard, nightly-merge or weekly.
    required: true
  target:
    description: The TensorFlow to test, as a wheel, an interpreter's path, a release or nightly.
  base-target:
    description: What this TensorFlow shows too does not fail the job.
  time:
    description: For replay and fuzzing together, such as 12m.
  known:
    description: Your list of known bugs.
  out:
    description: The output folder.
    default: grapfuzz-out
  shards:
    description: For nightly-merge, a folder that holds the shards' folders.
    default: shards
  fail-on-finding:
    description: With false, only a failure of grapfuzz, the target or the machine fails the step.
    default: "true"

outputs:
  finished:
    description: true if the job ran to its end, with or without a finding.
    value: ${{ steps.job.outputs.finished }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        update-environment: false

    - name: Install grapfuzz
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home=$GITHUB_ACTION_PATH/..
        "$PYTHON" -m venv "$RUNNER_TEMP/grapfuzz"
        "$RUNNER_TEMP/grapfuzz/bin/pip" install --quiet --constraint "$home/constraints.txt" "$home"

    # Inputs reach the shell as variables, never as part of its script.
    - id: job
      name: Run the job
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        SHARDS: ${{ inputs.shards }}
        FAIL_ON_FINDING: ${{ inputs.fail-on-finding }}
        GRAPFUZZ_TARGET: ${{ inputs.target }}
        GRAPFUZZ_BASE_TARGET: ${{ inputs.base-target }}
        GRAPFUZZ_TIME: ${{ inputs.time }}
        GRAPFUZZ_KNOWN: ${{ inputs.known }}
        GRAPFUZZ_OUT: ${{ inputs.out }}
        GRAPFUZZ_REPORTS: grapfuzz-reports
      run: |
        case $JOB in
          pull-request | nightly-shard | weekly) set -- ;;
          nightly-merge) set -- "$SHARDS"/*/ ;;
          *) echo "job takes pull-request, nightly-shard, nightly-merge or weekly" >&2 && exit 2 ;;
        esac
        # Nothing that TensorFlow or a case says is to be read as a workflow command.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        status=0
        PATH=$RUNNER_TEMP/grapfuzz/bin:$PATH "$GITHUB_ACTION_PATH/$JOB.sh" "$@" 2>&1 || status=$?
        echo "::$token::"
        if [[ -f grapfuzz-reports/summary.md ]]; then cat grapfuzz-reports/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
        if ((status <= 1)); then echo finished=true >>"$GITHUB_OUTPUT"; fi
        if ((status == 1)) && [[ $FAIL_ON_FINDING == false ]]; then status=0; fi
        exit "$status"
