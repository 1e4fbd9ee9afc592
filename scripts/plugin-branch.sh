#!/usr/bin/env bash
# Writes BRANCH in this repository: the plugin as committed at HEAD, with every target's binary. It is one commit
# with no parent, so that a clone never carries the binaries of earlier releases. The working tree is left alone.
# Usage: plugin-branch.sh BUILT BRANCH, where BUILT has TARGET/claude-backup[.exe] for each target.
set -euo pipefail

if [ $# -ne 2 ]; then
  echo "usage: $0 BUILT BRANCH" >&2
  exit 2
fi
built=$(realpath -e "$1") branch=$2
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GIT_INDEX_FILE=$scratch/index

add_program() {
  local blob
  blob=$(git hash-object -w --no-filters -- "$1")
  git update-index --add --cacheinfo "100755,$blob,$2"
}

git ls-tree -r HEAD -- .claude-plugin .gitattributes hooks skills docs LICENSE README.md README.zh-TW.md |
  git update-index --index-info
for binary in {x86_64,aarch64}-{unknown-linux-musl/claude-backup,apple-darwin/claude-backup,pc-windows-msvc/claude-backup.exe}; do
  add_program "$built/$binary" "binaries/$binary"
done
add_program scripts/plugin-command.sh bin/claude-backup

export GIT_{AUTHOR,COMMITTER}_NAME="claude-backup release" GIT_{AUTHOR,COMMITTER}_EMAIL=
tree=$(git write-tree)
commit=$(git commit-tree -m "Bundle the plugin at $(git rev-parse --short HEAD) with its binaries" "$tree")
git branch --force -- "$branch" "$commit"
