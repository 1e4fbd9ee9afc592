/** Runs claude-backup. This is the only place that starts a process, and it never uses a shell. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { homedir } from "node:os";

const LARGEST_OUTPUT_MB = 256;

/** `kind` is the binary's own word for the cause, such as `conflict`. */
export class BackupError extends Error {
  constructor(
    readonly kind: string,
    message: string,
  ) {
    super(message);
  }
}

export function hasKind(error: unknown, kind: string): error is BackupError {
  return error instanceof BackupError && error.kind === kind;
}

/** A command can have a result and fail all the same, as a restore that is only partly done. */
export interface Outcome<T> {
  value: T;
  succeeded: boolean;
  warnings: string[];
  errors: string[];
}

/** Is given all that a command has printed to one of its streams, each time that there is more. */
export type Eavesdropper = (soFar: string) => void;

interface Ended {
  succeeded: boolean;
  stdout: Buffer;
  stderr: string;
}

export class Binary {
  constructor(readonly path: string) {}

  /** It does not stand in the project, whose folder it would keep Windows from deleting. */
  start(args: string[]): ChildProcessWithoutNullStreams {
    const env = { ...process.env, NO_COLOR: "1" };
    return spawn(this.path, args, { cwd: homedir(), env, windowsHide: true });
  }

  async json<T>(args: string[], hear?: Eavesdropper): Promise<Outcome<T>> {
    const ended = await this.run(["--json", ...args], hear);
    if (ended.stdout.length === 0) {
      throw failureOf(ended.stderr);
    }
    const value: T & { error?: { kind?: string; message: string } } = JSON.parse(ended.stdout.toString());
    if (value.error?.kind !== undefined) {
      throw new BackupError(value.error.kind, value.error.message);
    }
    const warnings = messagesIn(ended.stderr, "warning: ");
    return { value, succeeded: ended.succeeded, warnings, errors: messagesIn(ended.stderr, "error: ") };
  }

  async bytes(args: string[]): Promise<Buffer> {
    const ended = await this.run(args);
    if (!ended.succeeded) {
      throw failureOf(ended.stderr);
    }
    return ended.stdout;
  }

  private async run(args: string[], hear?: Eavesdropper): Promise<Ended> {
    const child = this.start(args);
    child.stdin.end();
    const [[code], stdout, stderr] = await Promise.all([
      once(child, "close"),
      readAll(child.stdout, hear),
      readAll(child.stderr, hear),
    ]);
    return { succeeded: code === 0, stdout, stderr: stderr.toString() };
  }
}

export function failureOf(stderr: string): BackupError {
  const message = messagesIn(stderr, "error: ").join(" ") || "claude-backup ended without an answer";
  return new BackupError("failed", message);
}

function messagesIn(stderr: string, label: string): string[] {
  const messages = stderr.split(/^(?=warning: |error: )/m);
  return messages.filter((text) => text.startsWith(label)).map((text) => text.slice(label.length).trim());
}

async function readAll(stream: AsyncIterable<Buffer>, hear?: Eavesdropper): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of stream) {
    length += chunk.length;
    if (length > LARGEST_OUTPUT_MB * 2 ** 20) {
      throw new Error(
        `it is over ${LARGEST_OUTPUT_MB} MB, which is too large to show. It can still be restored`,
      );
    }
    chunks.push(chunk);
    hear?.(Buffer.concat(chunks).toString());
  }
  return Buffer.concat(chunks);
}
