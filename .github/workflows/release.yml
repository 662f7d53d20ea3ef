name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # A binary needs a glibc as new as the one that it was built with.
          - { os: ubuntu-22.04, name: linux-x86_64, binary: jebena, library: libvosk.so }
          - { os: ubuntu-22.04-arm, name: linux-aarch64, binary: jebena, library: libvosk.so }
          - { os: macos-14, name: macos-aarch64, binary: jebena, library: libvosk.dylib }
          - { os: windows-2022, name: windows-x86_64, binary: jebena.exe, library: vosk.dll }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Rust
        run: rustup toolchain install stable --profile minimal
      - run: cargo build --locked --release --package jebena --package jebena-vosk
      - name: Try the binary
        run: |
          target/release/jebena devices --check
          target/release/jebena transcribe testdata/digits/chain testdata/digits/sample/sample1.wav | grep "three one four one five nine"
      - name: Pack the binary and the C library
        run: |
          folder="jebena-$GITHUB_REF_NAME-${{ matrix.name }}"
          mkdir dist "$folder"
          cp target/release/${{ matrix.binary }} target/release/${{ matrix.library }} capi/include/vosk_api.h LICENSE README.md "$folder"
          tar -czf "dist/$folder.tar.gz" "$folder"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --out dist --target-dir target-wheel
          manylinux: "2_28"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
