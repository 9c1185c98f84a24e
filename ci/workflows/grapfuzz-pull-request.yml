# Copy this file to .github/workflows/, and set the repository variable GRAPFUZZ_REPOSITORY to the
# owner/name of your copy of grapfuzz. GRAPFUZZ_REF pins its commit; GRAPFUZZ_KNOWN names your known bugs.
name: grapfuzz pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: grapfuzz-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fuzz:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ vars.GRAPFUZZ_REF }}
          path: .grapfuzz
          persist-credentials: false
      # The nightly corpus. A pull request reads it, and never writes it.
      - uses: actions/cache/restore@v4
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ github.run_id }}
          restore-keys: grapfuzz-
      # Here your own steps build the change's wheel into dist/, or download it.
      - id: wheel
        name: Find the wheel
        run: |
          wheels=(dist/*.whl)
          if [[ ${#wheels[@]} != 1 || ! -f ${wheels[0]} || ${wheels[0]} == *[[:cntrl:]]* ]]; then
            echo "dist/ must hold one wheel of TensorFlow" >&2
            exit 2
          fi
          echo "path=${wheels[0]}" >>"$GITHUB_OUTPUT"
      - uses: ./.grapfuzz/ci
        with:
          job: pull-request
          target: ${{ steps.wheel.outputs.path }}
          # Better still is a wheel of the commit that the change is based on.
          base-target: nightly
          known: ${{ vars.GRAPFUZZ_KNOWN }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: grapfuzz-reports
          path: grapfuzz-reports
