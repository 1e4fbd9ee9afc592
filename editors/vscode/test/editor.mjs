// Starts code-server for a user, and works its window as a person would.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, symlinkSync, mkdirSync, existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";
import { BINARY, PATIENCE_MS, put, until } from "./user.mjs";

const { LIVE_EDITOR, LIVE_PACKAGES, SCREENSHOTS } = process.env;
const TELLING_PARTS = ".monaco-dialog-box, .notification-toast, .pane .monaco-list-row";
export const ROW_UNKNOWN = "The list was being updated just then";
const SOON = { timeout: 5000 };
const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.tips.enabled": false,
  "workbench.reduceMotion": "on",
  "window.autoDetectColorScheme": true,
  "files.autoSave": "off",
  "editor.minimap.enabled": false,
  "git.enabled": false,
  "chat.disableAIFeatures": true,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
};

export function installBinary(user) {
  mkdirSync(join(user.home, ".cargo/bin"), { recursive: true });
  symlinkSync(BINARY, join(user.home, ".cargo/bin/claude-backup"));
}

/** `build` is the package without the binary, "plain", or with it, "bundled". It all ends with the test. */
export async function startEditor(test, user, { build = "plain", settings = {}, asksForTrust = false } = {}) {
  const data = join(user.top, "editor");
  const extensions = join(LIVE_PACKAGES, build, "extensions");
  const program = join(LIVE_EDITOR, "code-server");
  const env = { ...user.env, PATH: `${LIVE_EDITOR}:${user.env.PATH}` };
  const folders = ["--user-data-dir", data, "--extensions-dir", extensions];
  if (!existsSync(extensions)) {
    const packages = readdirSync(join(LIVE_PACKAGES, build)).map((name) => join(LIVE_PACKAGES, build, name));
    execFileSync(program, [...folders, ...packages.flatMap((file) => ["--install-extension", file])], {
      env,
    });
  }
  for (const level of ["User", "Machine"]) {
    put(join(data, level, "settings.json"), JSON.stringify({ ...SETTINGS, ...settings }));
  }
  const options = ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-telemetry", "--disable-update-check"];
  const trust = asksForTrust ? [] : ["--disable-workspace-trust"];
  const server = spawn(program, [...folders, ...options, ...trust], { env, detached: true });
  server.stderr.resume();
  const [address, browser] = await Promise.all([
    addressOf(server),
    chromium.launch({ executablePath: "/usr/bin/chromium" }),
  ]);
  test.after(async () => {
    await browser.close();
    process.kill(-server.pid, "SIGKILL");
  });
  const context = await browser.newContext({ viewport: { width: 1200, height: 680 }, colorScheme: "dark" });
  context.setDefaultTimeout(PATIENCE_MS);
  return async function open(path) {
    const page = await context.newPage();
    const kind = path.endsWith(".code-workspace") ? "workspace" : "folder";
    await page.goto(`${address}?${kind}=${encodeURIComponent(path)}`);
    const window = new Window(page);
    await window.status().waitFor();
    return window;
  };
}

function addressOf(server) {
  return new Promise((resolve, reject) => {
    createInterface(server.stdout).on("line", (line) => {
      const [, address] = /HTTP server listening on (\S+)/.exec(line) ?? [];
      return address && resolve(address);
    });
    void once(server, "exit").then(() => reject(new Error("code-server ended")));
  });
}

function untilItWorks(attempt) {
  return until(() =>
    attempt().then(
      () => true,
      () => false,
    ),
  );
}

/** Runs in the browser. */
function awaitClickOn(selector) {
  globalThis.awaited = { selector, hasCome: false };
  globalThis.noteClick ??= ({ target }) => {
    globalThis.awaited.hasCome ||= target.closest(globalThis.awaited.selector) !== null;
  };
  globalThis.addEventListener("click", globalThis.noteClick, { capture: true });
}

class Window {
  constructor(page) {
    this.page = page;
  }

  status(text = "") {
    return this.page.locator('[id="claude-backup.claude-backup.status"]', { hasText: text });
  }

  /** The palette closes if the command before it moves the focus late, and is then opened again. */
  async command(title) {
    await untilItWorks(async () => {
      await this.page.keyboard.press("F1");
      await this.page.locator(".quick-input-box input").fill(`>${title}`, SOON);
      await this.pick(title, SOON);
    });
  }

  async pick(label, options) {
    const exact = this.page.locator(".label-name").getByText(label, { exact: typeof label === "string" });
    await this.page.locator(".quick-input-list .monaco-list-row", { has: exact }).first().click(options);
  }

  /** Fills the input box that shows `prompt`. */
  async type(prompt, text) {
    const box = this.page.locator(".quick-input-widget", { hasText: prompt });
    const input = box.locator(".quick-input-box input");
    await input.fill(text);
    await input.press("Enter");
  }

  /** Moves the focus from an open prompt to the timeline, as the editor may when it has drawn that again. */
  async takeFocusFrom(prompt) {
    await this.page.locator(".quick-input-widget", { hasText: prompt }).waitFor();
    await this.pane("Timeline").locator(".monaco-list").focus();
    // The editor acts on a lost focus in a timer, which runs before this one.
    await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 100)));
  }

  /** The explorer misses a file that was made before its own watcher began, so it is refreshed. */
  async openFile(name) {
    await untilItWorks(async () => {
      await this.command("Refresh Explorer");
      await this.page.locator(".explorer-folders-view .monaco-list-row", { hasText: name }).dblclick(SOON);
      await this.page.locator(`.monaco-editor[data-uri$="${name}"] .view-lines`).click(SOON);
    });
  }

  async append(text) {
    await this.page.keyboard.press("Control+End");
    await this.page.keyboard.insertText(text);
    await this.page.locator(".tab.active.dirty").waitFor();
  }

  async save() {
    await this.page.keyboard.press("Control+s");
    await this.page.locator(".tab.active.dirty").waitFor({ state: "detached" });
  }

  pane(title) {
    return this.page.locator(".pane", { has: this.page.locator(`.pane-header .title`, { hasText: title }) });
  }

  row(text, pane = "Timeline") {
    return this.pane(pane).locator(".monaco-list-row", { hasText: text }).first();
  }

  labels(pane = "Timeline") {
    return this.pane(pane)
      .locator(".monaco-list-row")
      .evaluateAll((rows) =>
        rows
          .toSorted((one, other) => one.dataset.index - other.dataset.index)
          .map((row) => row.querySelector(".label-name").textContent),
      );
  }

  /** Until the row's first child is shown. */
  async expand(text, pane = "Timeline") {
    await until(async () => {
      const row = this.row(text, pane);
      if ((await row.getAttribute("aria-expanded")) === "false") {
        await row.locator(".monaco-tl-twistie").click();
      }
      return row.evaluate((own) => {
        const next = own.parentElement.querySelector(`[data-index="${Number(own.dataset.index) + 1}"]`);
        return next?.ariaLevel > own.ariaLevel;
      });
    });
  }

  /**
   * If a row is drawn again while the mouse is down, the browser gives it no click. Only then is it clicked
   * again, so a click that the extension drops still fails the test.
   */
  async clickUntilDelivered(selector, click) {
    await this.page.evaluate(awaitClickOn, selector);
    let obstacle;
    const isDelivered = async () => {
      await click().catch((error) => (obstacle = error));
      return this.page.evaluate(() => globalThis.awaited.hasCome);
    };
    await until(isDelivered).catch((error) => {
      throw obstacle ?? error;
    });
  }

  async click(row) {
    await this.clickUntilDelivered(".monaco-list-row", () => row.click({ timeout: 2000 }));
  }

  /** A row that is drawn again loses its hover and its buttons, and a tooltip may cover one that has moved. */
  async press(row, button) {
    await this.clickUntilDelivered(".pane .action-item", async () => {
      await this.page.mouse.move(600, 5);
      await row.hover(SOON);
      await row.getByRole("button", { name: button }).click({ timeout: 2000 });
    });
  }

  /** For the buttons of welcome views and notifications, which are also drawn again, or move. */
  async button(name, within = this.page) {
    const button = within.getByRole("button", { name }).first();
    await this.clickUntilDelivered(".monaco-button", () => button.click({ timeout: 2000 }));
  }

  /** A menu closes if a view takes the focus, and is then opened again. */
  async menu(row, name) {
    const item = this.page.getByRole("menuitem", { name });
    await untilItWorks(async () => {
      if (!(await item.isVisible())) {
        await row.click({ button: "right", ...SOON });
      }
      await item.hover(SOON);
      await item.press("Enter", SOON);
    });
  }

  /** Acts on a row until `outcome` shows. It acts again only when the extension asks for that. */
  async onRow(act, outcome = this.dialog("")) {
    await until(async () => {
      await act();
      await outcome.or(this.toast(ROW_UNKNOWN)).first().waitFor();
      if (await outcome.isVisible()) {
        return true;
      }
      await this.told(ROW_UNKNOWN);
      return false;
    });
  }

  /** Presses a row's button, which leads to a plan. */
  async ask(row, button) {
    await this.onRow(() => this.press(row, button));
  }

  dialog(text) {
    return this.page.locator(".monaco-dialog-box", { hasText: text });
  }

  async answer(text, button) {
    await this.dialog(text).getByRole("button", { name: button, exact: true }).click();
  }

  toast(text) {
    return this.page.locator(".notification-toast", { hasText: text }).first();
  }

  /** Waits for a notification, and clears them all. */
  async told(text) {
    await this.toast(text).waitFor();
    await this.command("Notifications: Clear All Notifications");
    await this.toast(text).waitFor({ state: "detached" });
  }

  diffSide(side, text) {
    return this.page.locator(`.monaco-diff-editor .editor.${side} .view-lines`, { hasText: text }).first();
  }

  async widenSideBar() {
    const { x, y, width } = await this.page.locator(".part.sidebar").boundingBox();
    await this.page.mouse.move(x + width, y + 400);
    await this.page.mouse.down();
    await this.page.mouse.move(x + width + 170, y + 400);
    await this.page.mouse.up();
    await this.page.mouse.move(900, y + 400);
  }

  async picture(name) {
    for (const colorScheme of SCREENSHOTS ? ["light", "dark"] : []) {
      await this.page.emulateMedia({ colorScheme });
      await this.page.locator(`.monaco-workbench.${colorScheme === "dark" ? "vs-dark" : "vs"}`).waitFor();
      await this.page.waitForTimeout(700);
      await this.page.screenshot({ path: join(SCREENSHOTS, `${name}-${colorScheme}.png`) });
    }
  }
}

/** A subtest that tells what the window showed if it fails. */
export function stepsOf(test, window) {
  return (name, body) =>
    test.test(name, async () => {
      try {
        await body();
      } catch (error) {
        await window.picture(`failed ${name.slice(0, 30)}`);
        const shown = await window.page.locator(TELLING_PARTS).allInnerTexts();
        await window.page.keyboard.press("Escape");
        throw new Error(`${error.message}\nThe window showed: ${JSON.stringify(shown)}`, { cause: error });
      }
    });
}
