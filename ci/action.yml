name: grapfuzz
description: Fuzz Grappler or XLA, TensorFlow's optimizers. Reports go to grapfuzz-reports.

inputs:
  job:
    description: pull-request, nightly-compare, nightly-shard, nightly-merge or weekly.
    required: true
  optimizer:
    description: grappler or xla.
    default: grappler
  target:
    description: The TensorFlow to test, as a wheel, an interpreter's path, a release or nightly.
  base-target:
    description: The TensorFlow to compare it with. A bug that both have does not fail the job.
  base-ref:
    description: For pull-request, the commit that the change is based on. Most new cases aim at what it touches.
  time:
    description: How long to replay and fuzz in total, such as 12m.
  known:
    description: Your list of known bugs.
  out:
    description: The output folder.
    default: grapfuzz-out
  shards:
    description: For nightly-merge, a folder that holds the shards' folders.
    default: shards
  shard-count:
    description: For nightly-merge, how many shards to expect. A missing shard fails the job.
  fail-on-finding:
    description: With false, only a failure of grapfuzz, the target or the machine fails the step.
    default: "true"

outputs:
  finished:
    description: true if the job ran to its end, with or without a finding.
    value: ${{ steps.job.outputs.finished }}
  reported:
    description: true if the output folder is intact and the reports are written, even if a run has failed.
    value: ${{ steps.job.outputs.reported }}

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
        GRAPFUZZ_OPTIMIZER: ${{ inputs.optimizer }}
        GRAPFUZZ_SHARDS: ${{ inputs.shard-count }}
        GRAPFUZZ_BASE_REF: ${{ inputs.base-ref }}
        GRAPFUZZ_TARGET: ${{ inputs.target }}
        GRAPFUZZ_BASE_TARGET: ${{ inputs.base-target }}
        GRAPFUZZ_TIME: ${{ inputs.time }}
        GRAPFUZZ_KNOWN: ${{ inputs.known }}
        GRAPFUZZ_OUT: ${{ inputs.out }}
      # A cancellation signals the step's first process alone.
      run: exec "$GITHUB_ACTION_PATH/step.sh"
