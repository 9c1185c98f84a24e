# Copy this file to .github/workflows/ of your TensorFlow repository, and fill in `env` and the first `runs-on`.
# The settings stand here and not in the repository's variables, as a pull request from a fork does not get those.
name: grapfuzz pull request

on:
  pull_request:
    paths: &optimizers
      - tensorflow/core/grappler/**
      - tensorflow/compiler/jit/**
      - tensorflow/compiler/tf2xla/**
      - third_party/xla/xla/backends/cpu/**
      - third_party/xla/xla/codegen/**
      - third_party/xla/xla/hlo/**
      - third_party/xla/xla/service/**
      - "!third_party/xla/xla/service/gpu/**"
      - "!**/*_test.cc"
  # A pull request can read the caches of the default branch, and not those of another pull request. So each
  # push there builds its wheel and compares it with itself, which stores its graphs.
  push:
    branches: [master]
    paths: *optimizers

env:
  # The owner/name of your copy of grapfuzz, and its commit or branch. Empty means this repository.
  # If it is another one and private, put a token that can read it into the secret GRAPFUZZ_TOKEN.
  GRAPFUZZ_REPOSITORY: ""
  GRAPFUZZ_REF: ""
  # The path of your list of known bugs. It is needed only to accept a regression.
  GRAPFUZZ_KNOWN: ""

permissions:
  contents: read

concurrency:
  group: grapfuzz-${{ github.ref }}
  cancel-in-progress: true

jobs:
  wheels:
    # Name a runner that can build TensorFlow. GitHub's usual ones take longer than a job may.
    runs-on: ubuntu-latest
    outputs:
      base: ${{ steps.commits.outputs.base }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 2
      - id: commits
        name: Find the base
        # In a pull request HEAD merges the change into its target branch, so HEAD^ is their merge base.
        run: |
          if [[ $GITHUB_EVENT_NAME == pull_request ]]; then base=HEAD^; else base=HEAD; fi
          echo "base=$(git rev-parse "$base")" >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v5
        with:
          path: wheels/base
          key: tensorflow-wheel-${{ steps.commits.outputs.base }}
      - name: Build the base's wheel, and then the change's
        env:
          BASE: ${{ steps.commits.outputs.base }}
        run: |
          build() {
            git checkout --quiet --detach "$1"
            bazelisk build --config=release_cpu_linux //tensorflow/tools/pip_package:wheel \
              --repo_env=WHEEL_NAME=tensorflow_cpu --repo_env=HERMETIC_PYTHON_VERSION=3.11
            mkdir -p "$2"
            cp bazel-bin/tensorflow/tools/pip_package/wheel_house/*.whl "$2"
          }
          if [[ ! -d wheels/base ]]; then build "$BASE" wheels/base; fi
          if [[ $BASE == "$GITHUB_SHA" ]]; then cp -r wheels/base wheels/target; else build "$GITHUB_SHA" wheels/target; fi
      - uses: actions/upload-artifact@v7
        with:
          name: wheels
          path: wheels
          overwrite: true
          compression-level: 0
          retention-days: 1

  compare:
    needs: wheels
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        optimizer: [grappler, xla]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
          fetch-depth: 2
      - uses: actions/checkout@v7
        with:
          repository: ${{ env.GRAPFUZZ_REPOSITORY || github.repository }}
          ref: ${{ env.GRAPFUZZ_REF }}
          token: ${{ secrets.GRAPFUZZ_TOKEN || github.token }}
          path: .grapfuzz
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          name: wheels
          path: wheels
      # Digests of what the base makes of the shipped cases. They give nothing away.
      - uses: actions/cache@v5
        with:
          path: ~/.cache/grapfuzz/graphs
          key: grapfuzz-graphs-${{ matrix.optimizer }}-${{ needs.wheels.outputs.base }}
      - id: wheel
        name: Find the wheels
        run: |
          for side in base target; do
            wheels=(wheels/"$side"/*.whl)
            if [[ ${#wheels[@]} != 1 || ! -f ${wheels[0]} || ${wheels[0]} == *[[:cntrl:]]* ]]; then
              echo "wheels/$side must hold one wheel of TensorFlow" >&2
              exit 2
            fi
            echo "$side=${wheels[0]}" >>"$GITHUB_OUTPUT"
          done
      - uses: ./.grapfuzz/ci
        with:
          job: pull-request
          optimizer: ${{ matrix.optimizer }}
          base-target: ${{ steps.wheel.outputs.base }}
          target: ${{ steps.wheel.outputs.target }}
          base-ref: ${{ needs.wheels.outputs.base }}
          time: 5m
          known: ${{ env.GRAPFUZZ_KNOWN }}
      - if: ${{ always() }}
        uses: actions/upload-artifact@v7
        with:
          name: grapfuzz-reports-${{ matrix.optimizer }}
          path: grapfuzz-reports
          overwrite: true
