#!/usr/bin/env bash
# Runs `cargo test` with every throwaway folder on a volume that compares names as a Mac's does.
# Needs root, and the packages that run.sh installs.
# Usage: suite.sh [options for the tests, such as a filter]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cd "$here/../../.."
cargo test --no-run

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
mkdir "$folder/backing" "$folder/volume"
chmod 1777 "$folder/backing"
skips=()
while read -r name; do
  skips+=(--skip "$name")
done < <(grep -v '^#\|^$' "$here/skipped.txt")

# In namespaces of its own, neither the mount nor its server outlives the run.
# shellcheck disable=SC2016
unshare --mount --pid --fork --mount-proc bash -ec '
  "$1/mac_volume.py" "$2/backing" "$2/volume"
  TMPDIR=$2/volume cargo test --no-fail-fast --lib --test suite -- "${@:3}"
' suite "$here" "$folder" "${skips[@]}" "$@"
