// claude-backup's plugin for OpenCode. `claude-backup install opencode` writes this file, and `uninstall` removes it.
// It hands each event to the hook in Claude Code's form.
import { spawn } from "node:child_process";

/** @typedef {{ code: number | null, out: string, err: string }} Answer */
/** @typedef {{ sessionID: string, tool: string, callID: string }} Call */

const handler = { command: "", program: "", timeout: 0 };
const BLOCK = 2;

/**
 * @param {Record<string, unknown>} payload
 * @returns {Promise<Answer>}
 */
function runHook(payload) {
  const hasFallback = process.platform !== "win32" && payload.hook_event_name === "PreToolUse";
  const [program, ...words] = hasFallback
    ? ["sh", "-c", handler.command]
    : [handler.program, "hook", "--agent", "opencode"];
  return new Promise((resolve) => {
    const child = spawn(program, words, { timeout: handler.timeout * 1000, windowsHide: true });
    const answer = { out: "", err: "" };
    child.stdout.on("data", (text) => (answer.out += text));
    child.stderr.on("data", (text) => (answer.err += text));
    child.on("error", (error) => resolve({ code: 127, out: "", err: error.message }));
    child.on("close", (code) => resolve({ ...answer, code }));
    // A hook that has ended without reading is judged by its exit code.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  });
}

/** @param {{ directory: string, client: any }} context */
export const ClaudeBackup = async ({ directory, client }) => {
  /** The first session of each subagent's. Their prompts are not the user's. @type {Map<string, string>} */
  const parents = new Map();
  /** The calls that have begun and not ended, with their input. @type {Map<string, unknown>} */
  const open = new Map();
  let queue = Promise.resolve();

  /** @type {(event: string, session: string, fields?: object) => Promise<void>} */
  const send = async (event, session, fields) => {
    const payload = { hook_event_name: event, session_id: parents.get(session) ?? session, cwd: directory };
    const { code, out, err } = await runHook({ ...payload, ...fields });
    if (event === "PreToolUse" && (code === BLOCK || code === null)) {
      throw new Error(
        err.trim() || "claude-backup blocked this command, because its hook gave no answer in time.",
      );
    }
    const message =
      code === 0 ? out && JSON.parse(out).systemMessage : `claude-backup: NOTHING IS PROTECTED: ${err}`;
    if (message) {
      // Without a terminal there is nowhere to show it.
      client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {});
    }
  };

  /** OpenCode does not wait for its events to be handled, so this keeps them in order. @type {typeof send} */
  const enqueue = (event, session, fields) => {
    const sent = queue.then(() => send(event, session, fields));
    queue = sent.catch(() => {});
    return sent;
  };

  /** @type {(call: Call, event: string) => Promise<void>} */
  const end = async ({ sessionID, tool, callID }, event) => {
    const input = open.get(callID);
    if (open.delete(callID)) {
      await enqueue(event, sessionID, { tool_name: tool, tool_input: input, tool_use_id: callID });
    }
  };

  return {
    /** @param {{ event: { type: string, properties: any } }} input */
    event: async ({ event: { type, properties } }) => {
      const { info, part, sessionID } = properties ?? {};
      if (type === "session.created" && info.parentID) {
        parents.set(info.id, parents.get(info.parentID) ?? info.parentID);
      } else if (type === "session.created") {
        await enqueue("SessionStart", info.id);
      } else if (type === "session.idle" && !parents.has(sessionID)) {
        await enqueue("Stop", sessionID);
      } else if (type === "message.part.updated" && part.state?.status === "error") {
        await end(part, "PostToolUseFailure");
      }
    },
    /** @type {(input: { sessionID: string }, output: { parts: any[] }) => Promise<void>} */
    "chat.message": async ({ sessionID }, { parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!parents.has(sessionID)) {
        await enqueue("UserPromptSubmit", sessionID, { prompt: typed.map((part) => part.text).join("\n") });
      }
    },
    /** @type {(call: Call, output: { args: unknown }) => Promise<void>} */
    "tool.execute.before": async ({ sessionID, tool, callID }, { args }) => {
      await enqueue("PreToolUse", sessionID, { tool_name: tool, tool_input: args, tool_use_id: callID });
      open.set(callID, args);
    },
    /** @type {(call: Call, output?: { metadata?: { exit?: number } }) => Promise<void>} */
    "tool.execute.after": (call, output) =>
      end(call, output?.metadata?.exit ? "PostToolUseFailure" : "PostToolUse"),
    dispose: () => enqueue("SessionEnd", "opencode"),
  };
};
