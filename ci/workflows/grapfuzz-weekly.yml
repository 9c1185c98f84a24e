# Copy this file to .github/workflows/, beside grapfuzz-nightly.yml, whose folder it uses, and fill in `env`.
name: grapfuzz weekly

on:
  schedule:
    # Soon after Sunday's nightly run, while tf-nightly is still the build that it fuzzed.
    - cron: "17 4 * * 0"
  workflow_dispatch:

env:
  # The owner/name of your copy of grapfuzz, and its commit or branch. Empty means this repository.
  # If it is another one and private, put a token that can read it into the secret GRAPFUZZ_TOKEN.
  GRAPFUZZ_REPOSITORY: ""
  GRAPFUZZ_REF: ""

permissions:
  contents: write

concurrency: grapfuzz-folder

jobs:
  prune:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # As in the nightly workflow.
        optimizer: [grappler]
    steps:
      - uses: actions/checkout@v7
        with:
          repository: ${{ env.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ env.GRAPFUZZ_REF }}
          token: ${{ secrets.GRAPFUZZ_TOKEN || github.token }}
          path: .grapfuzz
          persist-credentials: false
      - name: Restore the folder
        env:
          GRAPFUZZ_OPTIMIZER: ${{ matrix.optimizer }}
          GRAPFUZZ_STORE: ${{ github.server_url }}/${{ github.repository }}
          GRAPFUZZ_STORE_TOKEN: ${{ github.token }}
        run: .grapfuzz/ci/store.sh restore
      - id: grapfuzz
        uses: ./.grapfuzz/ci
        with:
          job: weekly
      - name: Save the folder
        if: ${{ !cancelled() && steps.grapfuzz.outputs.finished }}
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
