#!/usr/bin/env bash
# Installs Wine, a Rust that builds for Windows, and a stand-in for git.exe into FOLDER. Needs Debian 12, root and micromamba.
# Usage: setup.sh FOLDER
set -euo pipefail
mkdir -p "${1:?usage: setup.sh FOLDER}"
top=$(cd "$1" && pwd)
target=x86_64-pc-windows-gnu

once() {
  [ -e "$top/.$1.done" ] && return
  "$1"
  : >"$top/.$1.done"
}

if ! command -v x86_64-w64-mingw32-gcc >/dev/null || ! command -v patchelf >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=300 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 install -y -qq --no-install-recommends \
    gcc-mingw-w64-x86-64-win32 patchelf >/dev/null
fi

# Debian 12's Wine 8 lacks bcryptprimitives.dll, which Rust's std imports. Debian 13's Wine 10 is unpacked
# here with its own C library; the machine's packages and apt sources stay as they are.
wine() {
  local apt=$top/apt lib=$top/wine/usr/lib/x86_64-linux-gnu mirror deb program
  rm -rf "$apt" "$top/wine"
  mkdir -p "$apt"/{lists/partial,cache,none}
  : >"$apt/status"
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | awk '$2 == "bookworm" { uri = $1 } END { print uri }')
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >"$apt/sources.list"
  local options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/none"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::State::Status=$apt/status" -o "Dir::Cache=$apt/cache")
  apt-get "${options[@]}" update
  (cd "$apt" && apt-get "${options[@]}" download wine wine64 libwine libz-mingw-w64 libc6 libgcc-s1 libunwind8 liblzma5)
  for deb in "$apt"/*.deb; do dpkg -x "$deb" "$top/wine"; done
  rm -rf "$apt"
  for program in "$top"/wine/usr/lib/wine/{wine64,wineserver64}; do
    patchelf --set-interpreter "$lib/ld-linux-x86-64.so.2" "$program"
    patchelf --force-rpath --set-rpath "$lib:$lib/wine/x86_64-unix" "$program"
  done
  ln -sf wineserver64 "$top/wine/usr/lib/wine/wineserver"
  ln -s . "$top/wine/usr/share/wine/wine" # Where the server looks for its tables.
  # As libwine's postinst does.
  local zlib=$top/wine/usr/x86_64-w64-mingw32/lib/zlib1.dll
  { head -c 64 "$zlib"; printf 'Wine builtin DLL'; head -c 16 /dev/zero; tail -c +97 "$zlib"; } >"$lib/wine/x86_64-windows/zlib1.dll"
}

rust() {
  rm -rf "$top/rust"
  micromamba create -y -q -p "$top/rust" --override-channels -c conda-forge rust=1.96 rust-src >/dev/null
}

# No package has this target's std for a current Rust, so it is built once and put into the private sysroot.
std() {
  local work=$top/std lib=$top/rust/lib/rustlib/$target/lib name
  rm -rf "$work" "$lib"
  mkdir -p "$work/src" "$lib"
  printf '[package]\nname = "empty"\nedition = "2024"\n[workspace]\n[profile.release]\nopt-level = 1\n' >"$work/Cargo.toml"
  : >"$work/src/lib.rs"
  (
    cd "$work"
    export PATH=$top/rust/bin:$PATH RUSTC_BOOTSTRAP=1
    cargo build -q --release --target $target --target-dir out -Zbuild-std=std,panic_unwind,test
    for name in rsbegin rsend; do
      rustc --target $target --emit=obj -O -o "$lib/$name.o" "$top/rust/lib/rustlib/src/rust/library/rtstartup/$name.rs"
    done
  )
  find "$work/out/$target" \( -name '*.rlib' -o -name '*.rmeta' \) ! -name 'libempty*' -exec cp {} "$lib" \;
  rm -rf "$work"
}

once wine
once rust
once std
mkdir -p "$top/git"
x86_64-w64-mingw32-gcc -O1 -Wall -Werror -municode -DGIT="\"$(command -v git)\"" -o "$top/git/git.exe" "$(dirname "$0")/git.c"
