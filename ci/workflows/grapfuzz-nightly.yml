# Copy this file to .github/workflows/, and fill in `env`.
name: grapfuzz nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

env:
  # The owner/name of your copy of grapfuzz, and its commit or branch. Empty means this repository.
  # If it is another one and private, put a token that can read it into the secret GRAPFUZZ_TOKEN.
  GRAPFUZZ_REPOSITORY: ""
  GRAPFUZZ_REF: ""
  # The path of your list of known bugs.
  GRAPFUZZ_KNOWN: ""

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
        # Add xla to fuzz it too. Each optimizer has a folder of its own.
        optimizer: [grappler]
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ env.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ env.GRAPFUZZ_REF }}
          token: ${{ secrets.GRAPFUZZ_TOKEN || github.token }}
          path: .grapfuzz
          persist-credentials: false
      - uses: actions/cache/restore@v5
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ matrix.optimizer }}-${{ github.run_id }}
          restore-keys: grapfuzz-${{ matrix.optimizer }}-
      - uses: ./.grapfuzz/ci
        with:
          job: nightly-shard
          optimizer: ${{ matrix.optimizer }}
          time: 1h
          known: ${{ env.GRAPFUZZ_KNOWN }}
          # The merge fails once for them all.
          fail-on-finding: "false"
      # Also after a failure: the merge keeps what the shard has found, and reports that it failed.
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.optimizer }}-${{ matrix.shard }}
          path: grapfuzz-out
          overwrite: true
          retention-days: 2

  merge:
    needs: shard
    if: ${{ always() }}
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        # The same as above.
        optimizer: [grappler]
    permissions:
      contents: read
      security-events: write
      # The upload of SARIF needs it in a private repository.
      actions: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/checkout@v7
        with:
          repository: ${{ env.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ env.GRAPFUZZ_REF }}
          token: ${{ secrets.GRAPFUZZ_TOKEN || github.token }}
          path: .grapfuzz
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-${{ matrix.optimizer }}-*
          path: shards
      - id: grapfuzz
        uses: ./.grapfuzz/ci
        with:
          job: nightly-merge
          shard-count: 4
      - if: ${{ always() && steps.grapfuzz.outputs.reported }}
        uses: actions/cache/save@v5
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ matrix.optimizer }}-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: grapfuzz-reports-${{ matrix.optimizer }}
          path: grapfuzz-reports
          overwrite: true
      - if: ${{ !cancelled() && steps.grapfuzz.outputs.finished }}
        uses: github/codeql-action/upload-sarif@v4
        # A private repository has code scanning only with GitHub Code Security.
        continue-on-error: true
        with:
          sarif_file: grapfuzz-reports/findings.sarif
          category: grapfuzz-${{ matrix.optimizer }}
