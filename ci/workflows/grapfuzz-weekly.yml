# Copy this file to .github/workflows/, beside grapfuzz-nightly.yml, whose folder and variables it uses.
name: grapfuzz weekly

on:
  schedule:
    # Soon after Sunday's nightly run, while tf-nightly is still the build that it fuzzed.
    - cron: "17 4 * * 0"
  workflow_dispatch:

permissions:
  contents: read

concurrency: grapfuzz-folder

jobs:
  prune:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ vars.GRAPFUZZ_REF }}
          path: .grapfuzz
          persist-credentials: false
      - uses: actions/cache/restore@v4
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ github.run_id }}
          restore-keys: grapfuzz-
          fail-on-cache-miss: true
      - id: grapfuzz
        uses: ./.grapfuzz/ci
        with:
          job: weekly
      - if: ${{ !cancelled() && steps.grapfuzz.outputs.finished }}
        uses: actions/cache/save@v4
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: grapfuzz-reports
          path: grapfuzz-reports
