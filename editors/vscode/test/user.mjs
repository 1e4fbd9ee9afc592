// A user with a throwaway home, projects in it, and an agent that works on them.

import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const BINARY = process.env.LIVE_BINARY;
/** It only keeps a failure from hanging. */
export const PATIENCE_MS = 90_000;

export async function until(isDone) {
  const limit = Date.now() + PATIENCE_MS;
  while (!(await isDone())) {
    if (Date.now() > limit) {
      throw new Error(`it never happened: ${isDone}`);
    }
    await sleep(100);
  }
}

export function put(file, content, mode) {
  fs.mkdirSync(dirname(file), { recursive: true });
  fs.writeFileSync(file, content, { mode });
}

export class User {
  constructor() {
    this.top = fs.mkdtempSync(join(tmpdir(), "u"));
    this.home = join(this.top, "Zoë's home");
    this.remote = join(this.top, "backups.git");
    this.env = {
      PATH: "/usr/bin:/bin",
      HOME: this.home,
      LANG: "C.UTF-8",
      TMPDIR: this.top,
      SHELL: "/bin/sh",
    };
    put(join(this.home, ".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    execFileSync("git", ["init", "-q", "--bare", this.remote], { env: this.env });
  }

  project(name = "shop") {
    return new Project(this, join(this.home, name));
  }

  /** The command lines of this user's claude-backup processes that hold `word`. */
  processes(word) {
    const listed = execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" }).split("\n");
    return listed.filter((line) => line.includes(`claude-backup -C ${this.home}`) && line.includes(word));
  }
}

class Project {
  calls = 0;

  constructor(user, root) {
    Object.assign(this, { user, root });
    this.write("README.md", "# Shop\n\nA small shop.\n\nIt sells tea.\n\nAnd cups.\n");
    this.write("src/cart.py", "def total(items):\n    return sum(item.price for item in items)\n");
    this.write("src/checkout.py", "def pay(cart):\n    return charge(cart.total())\n");
    this.write("notes.txt", "notes\n");
    this.sh("git init -q && git add . && git commit -qm first");
  }

  write(file, content) {
    put(join(this.root, file), content);
  }

  read(file) {
    const path = join(this.root, file);
    return fs.existsSync(path) ? fs.readFileSync(path, "utf8") : undefined;
  }

  sh(script) {
    execFileSync("sh", ["-ec", script], { cwd: this.root, env: this.user.env });
  }

  cb(...args) {
    return spawnSync(BINARY, ["-C", this.root, ...args], { env: this.user.env, encoding: "utf8" });
  }

  json(...args) {
    return JSON.parse(this.cb("--json", ...args).stdout);
  }

  setUp() {
    execFileSync(BINARY, ["-C", this.root, "init", "--remote", this.user.remote], { env: this.user.env });
    return this;
  }

  /** Returns the hook's exit code. */
  hook(event, fields) {
    const input = JSON.stringify({ session_id: "one", cwd: this.root, hook_event_name: event, ...fields });
    return spawnSync(BINARY, ["hook"], { env: this.user.env, input }).status;
  }

  prompt(prompt) {
    this.hook("UserPromptSubmit", { prompt });
  }

  /** Announces a tool call, and returns the function that reports its end. */
  begin(tool_name, tool_input) {
    const call = { tool_name, tool_input, tool_use_id: `call-${++this.calls}` };
    if (this.hook("PreToolUse", call) !== 0) {
      throw new Error(`the hook blocked ${JSON.stringify(tool_input)}`);
    }
    return () => this.hook("PostToolUse", { ...call, tool_response: {} });
  }

  agentRuns(command) {
    const end = this.begin("Bash", { command });
    this.sh(command);
    end();
  }

  agentWrites(file, content) {
    const end = this.begin("Write", { file_path: join(this.root, file) });
    this.write(file, content);
    end();
  }
}
