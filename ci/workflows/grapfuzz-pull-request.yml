# Copy this file to .github/workflows/, and fill in `env`. The settings stand here and not in the
# repository's variables, as a pull request from a fork does not get those.
name: grapfuzz pull request

on: pull_request

env:
  # The owner/name of your copy of grapfuzz, and its commit or branch. Empty means this repository.
  # If it is another one and private, put a token that can read it into the secret GRAPFUZZ_TOKEN.
  GRAPFUZZ_REPOSITORY: ""
  GRAPFUZZ_REF: ""
  # The path of your list of known bugs.
  GRAPFUZZ_KNOWN: ""

permissions:
  contents: read

concurrency:
  group: grapfuzz-${{ github.ref }}
  cancel-in-progress: true

jobs:
  fuzz:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        # Add xla to fuzz it too. Each optimizer has a folder of its own.
        optimizer: [grappler]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          # HEAD merges the change into its base, which is HEAD^.
          fetch-depth: 2
      - uses: actions/checkout@v7
        with:
          repository: ${{ env.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ env.GRAPFUZZ_REF }}
          token: ${{ secrets.GRAPFUZZ_TOKEN || github.token }}
          path: .grapfuzz
          persist-credentials: false
      # The nightly corpus. A pull request reads it, and never writes it.
      - uses: actions/cache/restore@v5
        with:
          path: grapfuzz-out
          key: grapfuzz-${{ matrix.optimizer }}-${{ github.run_id }}
          restore-keys: grapfuzz-${{ matrix.optimizer }}-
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
          optimizer: ${{ matrix.optimizer }}
          target: ${{ steps.wheel.outputs.path }}
          # Better still is a wheel of the commit that the change is based on.
          base-target: nightly
          base-ref: HEAD^
          known: ${{ env.GRAPFUZZ_KNOWN }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: grapfuzz-reports-${{ matrix.optimizer }}
          path: grapfuzz-reports
          overwrite: true
