# shellcheck shell=sh disable=SC2034,SC3028 # The caller reads `bundled`. HOSTTYPE is set only by some shells.
# Sourced. It tells the system by variables and file tests alone, since `uname` would cost each hook a process.

# Sets `bundled` to this system's binary within `binaries`, or to nothing. $1 is the file system's root, less its slash.
pick_bundled() {
  bundled='' cpu=''
  if [ -d "$1/System/Library/CoreServices" ]; then
    cpu=${HOSTTYPE:-x86_64}
    # Only Apple silicon mounts this, whatever a shell under Rosetta says.
    for entry in "$1"/System/Volumes/iSCPreboot/*; do [ ! -e "$entry" ] || cpu=arm64; done
    system=apple-darwin/claude-backup
  elif [ "${OS:-}" = Windows_NT ] && [ ! -d "$1/proc/sys/kernel" ]; then
    # Git Bash is often emulated, and PROCESSOR_ARCHITECTURE then hides the real one.
    case ${PROCESSOR_IDENTIFIER:-} in ARM*) cpu=arm64 ;; *) cpu=x86_64 ;; esac
    system=pc-windows-msvc/claude-backup.exe
  else
    pick_linux_cpu "$1"
    system=unknown-linux-musl/claude-backup
  fi
  case $cpu in
    x86_64*) bundled=x86_64-$system ;;
    aarch64* | arm64*) bundled=aarch64-$system ;;
  esac
}

pick_linux_cpu() {
  # Linux has had this file since 6.1.
  [ -r "$1/proc/sys/kernel/arch" ] && read -r cpu <"$1/proc/sys/kernel/arch" && return
  [ -d "$1/proc/sys/kernel" ] && [ -n "${HOSTTYPE:-}" ] && cpu=$HOSTTYPE && return
  # An ARM system is the likelier to have both loaders, for emulation.
  if [ -e "$1/lib/ld-linux-aarch64.so.1" ] || [ -e "$1/lib/ld-musl-aarch64.so.1" ]; then
    cpu=aarch64
  elif [ -e "$1/lib64/ld-linux-x86-64.so.2" ] || [ -e "$1/lib/ld-musl-x86_64.so.1" ]; then
    cpu=x86_64
  fi
}
