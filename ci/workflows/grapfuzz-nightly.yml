# Copy this file to .github/workflows/ of a private repository, and fill in `env`. The output folder holds bugs
# that nobody has reported yet. It lives in that repository's branch grapfuzz-grappler or grapfuzz-xla.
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

# Shared with the weekly workflow, as both write the stored folder.
concurrency: grapfuzz-folder

jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        # Add xla, here and below, to fuzz it too. Each optimizer has a folder of its own.
        optimizer: [grappler]
    steps:
      - name: Refuse to publish the findings
        if: ${{ !github.event.repository.private }}
        run: echo "Anyone can read the branches, logs and artifacts of a public repository." >&2 && exit 2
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
      - id: restore
        name: Restore the folder
        env:
          GRAPFUZZ_OPTIMIZER: ${{ matrix.optimizer }}
          GRAPFUZZ_STORE: ${{ github.server_url }}/${{ github.repository }}
          GRAPFUZZ_STORE_TOKEN: ${{ github.token }}
        run: .grapfuzz/ci/store.sh restore
      - uses: ./.grapfuzz/ci
        with:
          job: nightly-compare
          optimizer: ${{ matrix.optimizer }}
          known: ${{ env.GRAPFUZZ_KNOWN }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: grapfuzz-comparison-${{ matrix.optimizer }}
          path: grapfuzz-reports
          overwrite: true
      # Also after a regression or a failure. The file beside the folder makes an artifact of an empty one too.
      - if: ${{ always() && steps.restore.outcome == 'success' }}
        run: date >restored.txt
      - if: ${{ always() && steps.restore.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: start-${{ matrix.optimizer }}
          path: |
            restored.txt
            grapfuzz-out
          overwrite: true
          retention-days: 2

  shard:
    needs: compare
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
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
      # Without it the shard fails, and so never starts from nothing by mistake.
      - uses: actions/download-artifact@v8
        with:
          name: start-${{ matrix.optimizer }}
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
        optimizer: [grappler]
    permissions:
      contents: write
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
      - name: Save the folder
        if: ${{ always() && steps.grapfuzz.outputs.reported }}
        env:
          GRAPFUZZ_OPTIMIZER: ${{ matrix.optimizer }}
          GRAPFUZZ_STORE: ${{ github.server_url }}/${{ github.repository }}
          GRAPFUZZ_STORE_TOKEN: ${{ github.token }}
        run: .grapfuzz/ci/store.sh save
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
