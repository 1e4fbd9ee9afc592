import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { installBinary, startEditor, stepsOf } from "./editor.mjs";
import { BINARY, User, put, until } from "./user.mjs";

test("a first run, with the binary inside the extension", async (t) => {
  const user = new User();
  const shop = user.project();
  shop.write(".gitignore", ".env\n");
  shop.write(".env", "TOKEN=1\n");
  put(join(user.home, ".claude/settings.json"), "{}");
  const window = await (await startEditor(t, user, { build: "bundled" }))(shop.root);
  const step = stepsOf(t, window);
  const fix = async (title) => {
    await window.status().click();
    await window.pick(title);
  };
  const gaps = () => shop.json("status").gaps.map((gap) => gap.kind);

  await step("the welcome view sets up the remote and the hooks", async () => {
    await window.status("not set up").waitFor();
    assert.deepEqual(shop.json("list"), []);
    await window.command("Backup: Show Timeline");
    await window.picture("welcome");
    await window.button("Set Up Backups");
    await window.pick(/A private git repository/);
    await window.type("The URL or full path", user.remote);
    await window.button("Add the Hooks", window.toast("Snapshot 1 is on"));
    await window.told("The hooks are in");
    shop.sh(`git -C "${user.remote}" cat-file -e backup/shop:notes.txt`);
    // The extension's folder goes at its next update.
    assert.doesNotMatch(readFileSync(join(user.home, ".claude/settings.json"), "utf8"), /extensions/);
    assert.deepEqual(gaps(), ["same-disk", "private-not-pushed"]);
  });

  await step("a gap is mended from the status bar", async () => {
    await window.status("2 gaps").hover();
    const hover = window.page.locator(".monaco-hover", { hasText: "Only this machine has .env" });
    await hover.waitFor();
    await window.picture("status");
    await window.clickUntilDelivered(".monaco-hover a", async () => {
      await window.status().hover({ timeout: 2000 });
      await hover.getByText("Make a Key").click({ timeout: 2000 });
    });
    const [key] = /AGE-SECRET-KEY-\w+/.exec(await window.dialog("AGE-SECRET-KEY").innerText());
    await window.answer("AGE-SECRET-KEY", "I Have Kept It");
    put(join(user.top, "key"), key);
    assert.equal(shop.json("keygen", "--check", join(user.top, "key")).fits, true);
    await window.status("1 gap").waitFor();
  });

  await step("going offline lets the agent go on", async () => {
    renameSync(user.remote, `${user.remote}.away`);
    shop.write("notes.txt", "changed\n");
    const verdict = () =>
      shop.hook("PreToolUse", { tool_name: "Bash", tool_input: { command: "rm -rf src" } });
    assert.equal(verdict(), 2);
    await window.status("push failed").click();
    await window.picture("gaps");
    await window.pick("Work Offline");
    await window.status("offline").waitFor();
    assert.equal(verdict(), 0);
    // The list is opened first, since the worker's next try may leave nothing to push.
    await window.status().click();
    await window.page.locator(".quick-input-list", { hasText: "Push Now" }).waitFor();
    renameSync(`${user.remote}.away`, user.remote);
    await window.pick("Push Now");
    await window.status("1 gap").waitFor();
  });

  await step("it says safe once the last gap is closed, and again after a restore", async () => {
    const drive = join(user.top, "drive");
    shop.sh(`mkdir "${drive}"; mount -t tmpfs -o size=77m drive "${drive}"; git init -q --bare "${drive}/b"`);
    await fix("Choose a Remote");
    await window.pick(/A private git repository/);
    await window.type("The URL or full path", join(drive, "b"));
    await window.status("safe").waitFor();
    const settings = join(user.home, ".claude/backup-config.json");
    put(settings, readFileSync(settings, "utf8").replace("{", '{"throttle_minutes": 0,'));
    assert.equal(shop.cb("restore", "1", "notes.txt").status, 0);
    await until(() => shop.json("list")[0].pushed);
    await window.status("safe").waitFor();
  });

  await step("broken settings are shown, and opened", async () => {
    put(join(user.home, ".claude/backup-config.json"), "{ broken");
    await window.status("failing").waitFor();
    await fix("Open the Settings File");
    await window.page.locator(".view-lines", { hasText: "broken" }).waitFor();
  });
});

test("an encrypted set-up shows its key, once the remote has answered", async (t) => {
  const user = new User();
  installBinary(user);
  const shop = user.project();
  const window = await (await startEditor(t, user))(shop.root);
  const setUp = async (remote) => {
    await window.command("Backup: Set Up");
    await window.pick(/encrypted/);
    await window.type("The URL or full path", remote);
  };
  await setUp(join(user.top, "mistyped.git"));
  await window.told("The settings were not changed");
  assert.equal(existsSync(join(user.home, ".claude/backup-config.json")), false);

  await setUp(user.remote);
  put(join(user.top, "key"), /AGE-SECRET-KEY-\w+/.exec(await window.dialog("AGE-SECRET-KEY").innerText())[0]);
  await window.answer("AGE-SECRET-KEY", "I Have Kept It");
  await window.told("is on");
  shop.sh("rm notes.txt");
  shop.cb("rescue", user.remote, "--all", join(user.top, "rescued"), "--identity", join(user.top, "key"));
  assert.equal(readFileSync(join(user.top, "rescued/shop/notes.txt"), "utf8"), "notes\n");
});

test("a missing or old binary", async (t) => {
  const user = new User();
  const shop = user.project().setUp();
  const window = await (await startEditor(t, user))(shop.root);
  await window.button("Show the Next Step", window.toast("was not found"));
  await window.picture("no-binary");

  const old = join(user.home, ".cargo/bin/claude-backup");
  put(old, "#!/bin/sh\necho claude-backup 0.1.0\n", 0o755);
  await window.button("Look Again");
  await window.told("is version 0.1.0");
  await window.page.getByText("too old for this extension").waitFor();

  rmSync(old);
  installBinary(user);
  await window.button("Look Again");
  await window.row("Changes will appear").waitFor();

  await window.command("Backup: Add the Hooks to My Agents");
  await window.answer("No coding agent was found", "Add the Hooks");
  await window.told("The hooks are in for vscode");
  assert.deepEqual(
    shop.json("status").gaps.map((gap) => gap.kind),
    ["same-disk"],
  );
});

test("a workspace can neither run the binary untrusted, nor choose it", async (t) => {
  const user = new User();
  const shop = user.project().setUp();
  const telltale = (name) => {
    put(join(user.top, name), `#!/bin/sh\n: > "$0.ran"\nexec "${BINARY}" "$@"\n`, 0o755);
    return join(user.top, name);
  };
  const [users, workspaces] = [telltale("users"), telltale("workspaces")];
  shop.write(".vscode/settings.json", JSON.stringify({ "claudeBackup.path": workspaces }));
  const settings = { "claudeBackup.path": users };
  const window = await (await startEditor(t, user, { settings, asksForTrust: true }))(shop.root);
  await window.command("Backup: Snapshot Now");
  await window.told("not trusted");
  await window.command("Backup: Show Timeline");
  await window.picture("untrusted");
  assert.equal(existsSync(`${users}.ran`), false);

  await window.button("Manage Workspace Trust");
  await window.page
    .getByRole("button", { name: /^Trust\b/ })
    .first()
    .click();
  await until(() => shop.cb("show", "latest", ".vscode/settings.json").status === 0);
  assert.deepEqual([existsSync(`${users}.ran`), existsSync(`${workspaces}.ran`)], [true, false]);
});
