#!/usr/bin/env bash
# Packs the editor's extension into OUT once for each platform, with its binary inside, and brings OUT/SHA256SUMS up to date.
# Usage: editor-packages.sh BUILT OUT, where BUILT has a folder for each target with the binary in it.
set -euo pipefail

if [ $# -ne 2 ]; then
  echo "usage: $0 BUILT OUT" >&2
  exit 2
fi
mkdir -p "$2"
built=$(realpath -e "$1") out=$(realpath "$2")
cd "$(dirname "$0")/../editors/vscode"

version=$(node -p 'require("./package.json").version')
if ! grep -qx "version = \"$version\"" ../../Cargo.toml; then
  echo "$0: the extension is version $version, and Cargo.toml is not" >&2
  exit 1
fi
[ -d node_modules ] || npm ci --no-audit --no-fund

for binary in "$built"/*/claude-backup*; do
  target=$(basename "$(dirname "$binary")")
  case $target in
    x86_64-*) processor=x64 ;;
    aarch64-*) processor=arm64 ;;
    *) echo "$0: no editor runs on $target" >&2 && exit 1 ;;
  esac
  case $target in
    *-linux-*) systems=(linux alpine) ;;
    *-darwin) systems=(darwin) ;;
    *-windows-*) systems=(win32) ;;
    *) echo "$0: no editor runs on $target" >&2 && exit 1 ;;
  esac
  for system in "${systems[@]}"; do
    npm run --silent package -- "$system-$processor" "$binary" "$out"
  done
done
cd "$out"
sha256sum claude-backup-* >SHA256SUMS
