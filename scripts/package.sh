#!/usr/bin/env bash
# Packs the plugin with a built binary into OUT, and brings OUT/SHA256SUMS up to date. Needs GNU tar.
# Usage: package.sh TARGET BINARY OUT [NATIVE]
# NATIVE is a build that runs here, for the version and the manual page. It defaults to BINARY.
set -euo pipefail

if [ $# -lt 3 ] || [ $# -gt 4 ]; then
  echo "usage: $0 TARGET BINARY OUT [NATIVE]" >&2
  exit 2
fi
target=$1 binary=$(realpath -e "$2") out=$(realpath -m "$3") native=$(realpath -e "${4:-$2}")
cd "$(dirname "$0")/.."

version=$("$native" --version)
version=${version#claude-backup }
if ! grep -qF "\"version\": \"$version\"" .claude-plugin/plugin.json; then
  echo "$0: the binary is version $version, and .claude-plugin/plugin.json is not" >&2
  exit 1
fi

umask 022
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
name=claude-backup-$version-$target
stage=$scratch/$name
mkdir -p "$stage/bin" "$stage/man/man1" "$out"
cp -R .claude-plugin hooks skills settings*.json README.md README.zh-TW.md LICENSE docs "$stage"
"$native" completions man >"$stage/man/man1/claude-backup.1"

case $target in
  *-windows-*)
    install -m 755 "$binary" "$stage/bin/claude-backup.exe"
    rm -f "$out/$name.zip"
    (cd "$scratch" && python3 -m zipfile -c "$out/$name.zip" "$name")
    ;;
  *)
    install -m 755 "$binary" "$stage/bin/claude-backup"
    tar -C "$scratch" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
    ;;
esac
cd "$out"
sha256sum claude-backup-* >SHA256SUMS
