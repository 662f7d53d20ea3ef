name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal --component clippy,rustfmt
      - name: Keep Kaldi between runs
        uses: actions/cache@v4
        with:
          path: ~/.cache/jebena/kaldi
          key: kaldi-${{ hashFiles('scripts/kaldi-prefix') }}
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04-arm
            tests: --tests
          # The tests of the tools need GNU's commands.
          - os: macos-14
            tests: --lib --test library --test round_trips --test released
          - os: windows-2022
            tests: --lib --test library --test round_trips --test released
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal
      - run: cargo test --locked --no-fail-fast ${{ matrix.tests }}
      - run: cargo build --locked --package jebena-vosk
      - name: Transcribe with the wheel
        run: |
          python -m pip install . --config-settings build-args="--profile dev"
          jebena devices --check
          jebena transcribe testdata/digits/chain testdata/digits/sample/sample1.wav | grep "three one four one five nine"
