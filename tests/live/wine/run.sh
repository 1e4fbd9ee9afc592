#!/usr/bin/env bash
# Builds the tests for Windows and runs them under Wine, but for those in skipped.txt.
# Each part keeps its log in FOLDER/passed, and is not run again until the code changes.
# Usage: run.sh FOLDER [PART...], where a part is `lib`, a module of tests/suite, or one of its tests.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
"$here/setup.sh" "${1:?usage: run.sh FOLDER [PART...]}"
top=$(cd "$1" && pwd)
shift
cd "$here/../../.."

build() {
  PATH=$top/rust/bin:$PATH CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc \
    cargo test --locked --no-run --target x86_64-pc-windows-gnu --target-dir "$top/target" "$@" \
    --message-format json-render-diagnostics | jq -r 'select(.profile.test and .executable).executable'
}
library=$(build --lib)
suite=$(build --test suite)

# Debian's Wine 10 aborts if TMPDIR is set. The user's name puts a space and other scripts into every path.
wine=$top/wine/usr/lib/wine
clean=(env -i PATH=/usr/bin:/bin LANG=C.UTF-8 "HOME=$top/prefix/unix-home" "WINEPREFIX=$top/prefix" WINEDEBUG=-all
  "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=" "WINEPATH=Z:$top/git" "USER=Zoë Wáng 王")
win() { "${clean[@]}" "$wine/wine64" "$@" </dev/null; }

mkdir -p "$top/prefix/unix-home" "$top/passed" "$top/failed"
if "${clean[@]}" "$wine/wineserver64" -p300 </dev/null >/dev/null 2>&1; then
  win wineboot >/dev/null 2>&1
fi
# Linux's git writes Unix paths into repositories. On drive Z, Windows finds those too.
scratch=$(mktemp -d "/tmp/Zoë 王.XXXX")
trap '"${clean[@]}" "$wine/wineserver64" -k; rm -rf "$scratch"' EXIT
for name in TEMP TMP; do
  win reg add 'HKCU\Environment' /f /v "$name" /d "Z:${scratch//\//\\}" >/dev/null
done

skips=()
while read -r name; do
  skips+=(--skip "$name")
done < <(grep -v '^#\|^$' "$here/skipped.txt")
names=$(win "$suite" --list | sed -n 's/: test\r\?$//p')
parts=("$@")
[ $# -gt 0 ] || mapfile -t parts < <(echo lib; cut -d: -f1 <<<"$names" | uniq)
code=$(cat "$library" "$suite" "$(dirname "$suite")/../claude-backup.exe" "$here/skipped.txt" | cksum)

run_part() {
  if [ "$1" = lib ]; then
    win "$library" --exact "${skips[@]}"
    return
  fi
  local tests
  mapfile -t tests < <(grep "^$1\(::\|$\)" <<<"$names")
  [ ${#tests[@]} -gt 0 ] || { echo "no test is called $1"; return 1; }
  win "$suite" --test-threads 3 --exact "${skips[@]}" "${tests[@]}"
}

failures=0
for part in "${parts[@]}"; do
  passed=$top/passed/$part.log failed=$top/failed/$part.log
  if ! grep -qsxF "$code" "$passed"; then
    rm -f "$passed"
    # A pipe would stay open, since under Wine a detached worker keeps it.
    if ! run_part "$part" >"$failed" 2>&1; then
      echo "$part: FAILED, see $failed"
      failures=$((failures + 1))
      continue
    fi
    echo "$code" >>"$failed"
    mv "$failed" "$passed"
  fi
  echo "$part: $(grep '^test result' "$passed")"
done
[ "$failures" = 0 ]
