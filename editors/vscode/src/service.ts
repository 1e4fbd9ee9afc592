/** A command of the binary that lasts until its stdin closes, and so ends with the window. */

import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { type Binary, failureOf } from "./binary";

export interface Listener {
  stdout?(line: string): void;
  stderr?(line: string): void;
  failed(error: Error): void;
}

export class Service {
  /** Why it is not running, if it ended without being asked to. */
  failure: Error | undefined;
  private child: ChildProcess | undefined;

  constructor(
    private readonly binary: Binary,
    private readonly args: string[],
    private readonly listener: Listener,
  ) {}

  get isRunning(): boolean {
    return this.child !== undefined;
  }

  start(): void {
    if (this.isRunning) {
      return;
    }
    const child = this.binary.start(this.args);
    this.child = child;
    this.failure = undefined;
    let lastError = "";
    createInterface(child.stdout).on("line", (line) => this.listener.stdout?.(line));
    createInterface(child.stderr).on("line", (line) => {
      lastError = line.startsWith("error: ") ? line : lastError;
      this.listener.stderr?.(line);
    });
    child.on("error", (error) => this.fail(child, error));
    child.on("close", () => this.fail(child, failureOf(lastError)));
  }

  /** It is not killed, so that a watch can take its last snapshot. */
  stop(): void {
    this.child?.stdin?.destroy();
    this.child = undefined;
    this.failure = undefined;
  }

  private fail(child: ChildProcess, error: Error): void {
    if (this.child === child) {
      this.child = undefined;
      this.failure = error;
      this.listener.failed(error);
    }
  }
}
