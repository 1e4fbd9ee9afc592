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
  test:
    uses: ./.github/workflows/test.yml

  build:
    strategy:
      matrix:
        include:
          # The Linux binaries need at least the glibc of the system that built them.
          - { target: x86_64-unknown-linux-gnu, os: ubuntu-22.04 }
          - { target: aarch64-unknown-linux-gnu, os: ubuntu-22.04-arm }
          - { target: x86_64-apple-darwin, os: macos-latest }
          - { target: aarch64-apple-darwin, os: macos-latest }
          # With the C runtime linked in, so that users need no redistributable.
          - { target: x86_64-pc-windows-msvc, os: windows-latest, suffix: .exe, flags: -Ctarget-feature=+crt-static }
          - { target: aarch64-pc-windows-msvc, os: windows-latest, suffix: .exe, flags: -Ctarget-feature=+crt-static }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      RUSTFLAGS: ${{ matrix.flags }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          rustup toolchain install stable --profile minimal --no-self-update --target "$TARGET"
          rustup default stable
      - run: cargo build --release --locked --target "$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/${{ matrix.target }}/release/claude-backup${{ matrix.suffix }}
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-latest
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Package
        run: |
          native=built/x86_64-unknown-linux-gnu/claude-backup
          chmod +x "$native"
          if [ "$("$native" --version)" != "claude-backup ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in Cargo.toml"
            exit 1
          fi
          for binary in built/*/*; do
            bash scripts/package.sh "$(basename "$(dirname "$binary")")" "$binary" dist "$native"
          done
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
