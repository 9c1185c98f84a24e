# Copy this file to .github/workflows/, and set the repository variable GRAPFUZZ_REPOSITORY to the
# owner/name of your copy of grapfuzz. GRAPFUZZ_REF pins its commit; GRAPFUZZ_KNOWN names your known bugs.
name: grapfuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Shared with the weekly workflow, as both write the cached folder.
concurrency: grapfuzz-folder

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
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
      - uses: actions/cache/restore@v4
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ github.run_id }}
          restore-keys: grapfuzz-
      - uses: ./.grapfuzz/ci
        with:
          job: nightly-shard
          time: 1h
          known: ${{ vars.GRAPFUZZ_KNOWN }}
          # The merge fails once for them all.
          fail-on-finding: "false"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: grapfuzz-out
          overwrite: true
          retention-days: 2

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      contents: read
      security-events: write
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
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - id: grapfuzz
        uses: ./.grapfuzz/ci
        with:
          job: nightly-merge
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
      # Drop this step where code scanning is off.
      - if: ${{ !cancelled() && steps.grapfuzz.outputs.finished }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: grapfuzz-reports/findings.sarif
          category: grapfuzz
