#!/usr/bin/env bash
# Plays a loss and its recovery in a temporary folder with its own HOME, and removes it afterwards.
# Usage: examples/tour.sh [BINARY]   (by default, it builds one)
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
binary=${1:-}
if [ -z "$binary" ]; then
  cargo build --quiet --manifest-path "$source/Cargo.toml"
  binary=${CARGO_TARGET_DIR:-$source/target}/debug/claude-backup
fi
if [ -z "${TOUR:-}" ]; then
  tour=$(cd "$(mktemp -d)" && pwd -P)
  trap 'rm -rf "$tour" 2>/dev/null || rm -rf "$tour"' EXIT
  mkdir "$tour/bin" "$tour/tmp"
  cp "$binary" "$tour/bin/claude-backup"
  env -i TOUR=1 HOME="$tour" TMPDIR="$tour/tmp" PATH="$tour/bin:$PATH" bash "$source/examples/tour.sh" "$binary" 2>&1 |
    sed "s|$tour|~|g"
  exit
fi

show() {
  echo "\$ $*"
  "$@"
  echo
}

# Sends the payload that an agent would.
hook() {
  printf '{"session_id":"tour","cwd":"%s","hook_event_name":"%s","tool_name":"Bash","tool_input":{"command":"%s"}}' \
    "$PWD" "$1" "$2" | claude-backup hook
}

user_asks() {
  echo "# You ask: $1"
  printf '{"session_id":"tour","cwd":"%s","hook_event_name":"UserPromptSubmit","prompt":"%s"}' "$PWD" "$1" |
    claude-backup hook
}

agent_runs() {
  echo "# The agent runs: $1"
  if hook PreToolUse "$1"; then
    bash -c "$1"
    hook PostToolUse "$1"
  fi
}

git init -q --bare ~/backups.git
git init -q ~/shop
cd ~/shop
mkdir src
echo 'def total(cart): ...' >src/cart.py
echo .env >.gitignore
claude-backup -q init --remote ~/backups.git
echo 'a day of work, never committed' >src/checkout.py
echo 'API_KEY=example' >.env
printf '# Shop\n\nSells tea.\n\nOpen on weekdays.\n' >README.md

user_asks 'tidy up the project'
agent_runs 'sed s/Shop/Store/ README.md > new; mv new README.md'
agent_runs 'rm -rf src .env'
echo '# You add a line to README.md.'
echo 'Closed in August.' >>README.md
echo
show claude-backup log --turns
show claude-backup undo --turn
grep -q '# Shop' README.md
grep -q August README.md
grep -q 'a day of work' src/checkout.py
test -f .env

mv ~/backups.git ~/unplugged.git
echo 'more work' >>src/checkout.py
echo '# The backup drive is unplugged.'
agent_runs 'rm -rf src'
grep -q 'more work' src/checkout.py
