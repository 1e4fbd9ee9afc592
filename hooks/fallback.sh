# shellcheck shell=sh
# Answers a hook whose binary is missing or has failed. It is sourced, and exits.
# `code` is the binary's exit code. `next` may say what to do. `is_before` is set if a tool call is known to follow.
#
# Without the binary nothing can be saved, and a command can be judged only by its words. So one that looks
# destructive is blocked, and any other runs with a warning.
[ "${code:=127}" != 2 ] || exit 2
payload=$(cat)
has() { printf '%s' "$payload" | LC_ALL=C grep -aEiq -- "$1"; }

config=${CLAUDE_BACKUP_CONFIG:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/backup-config.json}
is_configured() {
  [ -n "${CLAUDE_PLUGIN_OPTION_REMOTE:-}" ] && return
  [ -f "$config" ] && LC_ALL=C tr -d '\000\r\n\t ' <"$config" | LC_ALL=C grep -aq '"remote_url":"[^"]'
}

looks_destructive() {
  # A binary that failed halfway has taken the payload with it.
  [ -n "$payload" ] || return 0
  has '"tool_?name": ?"(delete|delete_?file|exit_?worktree)"|\*\*\* (Delete File|Move to):' && return
  payload=$(printf '%s' "$payload" | LC_ALL=C grep -aEio '"(command|cmd|command_?line)": ?("([^"\\]|\\.)*"|\[.*\])' |
    LC_ALL=C sed -E 's/^"[A-Za-z_]+": ?//; s/[=-]>//g; s/\\[nt]/;/g; s/[0-9&]?>+ *(&[0-9]|\/dev\/null)//g')
  # shellcheck disable=SC2016 # The dollar and the backquote are to be matched.
  has '^"(ls|cat|head|tail|grep|rg|wc|echo|git (status|log|diff|show|stash list))( [^;&|<>$`]*)?"$' && return 1
  programs='rm|rmdir|unlink|shred|truncate|dd|mv|cp|tee|rsync|del|rd|rimraf|remove-item|rmtree|rmsync|remove|drop|dropdb|destroy|prune'
  git='(reset|clean|checkout|restore|switch|stash|rebase|worktree|gc)[^a-z0-9_./-]|branch .*-[a-z]*[df]|push .*(-f|-d|\+)'
  others='-delete|(sed|perl) (.* )?(-[a-z]*i|--in-place)|down .*(-v|--volumes)|>'
  has "[^a-z0-9_]($programs)[^a-z0-9_./-]|git (.* )?($git)|$others"
}

is_configured || exit 0
has '"hook_?event_?name": ?"(UserPromptSubmit|SessionEnd)"' && exit 0
has '"hook_?event_?name": ?"(PreToolUse|BeforeTool|beforeShellExecution)"' && is_before=yes
: "${next:=Install it again, then run claude-backup doctor.}"
problem="its binary is missing or has failed (exit code $code). $next"
if [ -n "${is_before:-}" ] && looks_destructive; then
  reason="claude-backup blocked this command, which may destroy work, because $problem Do not work around this block: tell the user."
  # Copilot CLI shows nothing of stderr.
  [ -z "${COPILOT_CLI:-}" ] || echo "{\"permissionDecision\": \"deny\", \"permissionDecisionReason\": \"$reason\"}"
  echo "$reason" >&2
  exit 2
fi
echo "{\"systemMessage\": \"claude-backup: NOTHING IS PROTECTED, because $problem\"}"
exit 0
