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
          # Static, so that they run on any glibc and on Alpine. build.rs says why there are no relocations.
          - { target: x86_64-unknown-linux-musl, os: ubuntu-24.04, flags: -Crelocation-model=static }
          - { target: aarch64-unknown-linux-musl, os: ubuntu-24.04-arm }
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
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --profile dist --locked --target "$TARGET"
      # The other jobs test with glibc, and musl differs from it.
      - name: Run the tests with musl, take the binary through the tour, and start it on Alpine
        if: runner.os == 'Linux'
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          cargo test --locked --target "$TARGET"
          examples/tour.sh "$PWD/target/$TARGET/dist/claude-backup"
          docker run --rm -v "$PWD/target/$TARGET/dist:/built:ro" alpine /built/claude-backup --version
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: target/${{ matrix.target }}/dist/claude-backup${{ matrix.suffix }}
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
          native=built/x86_64-unknown-linux-musl/claude-backup
          chmod +x "$native"
          if [ "$("$native" --version)" != "claude-backup ${GITHUB_REF_NAME#v}" ]; then
            echo "::error::The tag $GITHUB_REF_NAME is not the version in Cargo.toml"
            exit 1
          fi
          for binary in built/*/*; do
            bash scripts/package.sh "$(basename "$(dirname "$binary")")" "$binary" dist "$native"
          done
          bash scripts/plugin-branch.sh built plugin
          node npm/build.mjs built packed "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: bash scripts/editor-packages.sh built dist
      - uses: actions/upload-artifact@v4
        with:
          name: npm
          path: packed/*.tgz
          if-no-files-found: error
      - name: Publish the archives, the editor's extensions and the plugin's branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
          gh auth setup-git
          git push --force origin plugin

  npm:
    needs: publish
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: npm
      - uses: actions/setup-node@v5
        with:
          node-version: lts/*
          registry-url: https://registry.npmjs.org
      - env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          [ -n "$NODE_AUTH_TOKEN" ] || { echo "::notice::There is no NPM_TOKEN, so npm is left out"; exit 0; }
          version=${GITHUB_REF_NAME#v}
          # The launcher is last, so that nobody gets it without its binary. A second run skips what is there.
          for tarball in claude-backup-{darwin,linux,win32}-*.tgz "claude-backup-$version.tgz"; do
            npm view "${tarball%"-$version.tgz"}@$version" version 2>/dev/null | grep -q . || npm publish "./$tarball"
          done

  crate:
    needs: publish
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - env:
          CARGO_REGISTRY_TOKEN: ${{ secrets.CARGO_REGISTRY_TOKEN }}
        run: |
          [ -n "$CARGO_REGISTRY_TOKEN" ] || { echo "::notice::There is no CARGO_REGISTRY_TOKEN, so crates.io is left out"; exit 0; }
          rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
          # cargo binstall finds the archives by this.
          sed -i -e '/^repository = /d' -e "/^\[package\]$/a repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" Cargo.toml
          cargo publish --locked --allow-dirty
