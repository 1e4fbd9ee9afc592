import assert from "node:assert/strict";
import { existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { installBinary, startEditor, stepsOf } from "./editor.mjs";
import { User, put, until } from "./user.mjs";

test("several folders, and several windows", async (t) => {
  const user = new User();
  installBinary(user);
  const [shop, blog] = [user.project("shop").setUp(), user.project("blog").setUp()];
  const link = join(user.home, "linked");
  symlinkSync(blog.root, link);
  const workspace = join(user.home, "both.code-workspace");
  const folders = [shop.root, join(shop.root, "src"), link].map((path) => ({ path }));
  put(workspace, JSON.stringify({ folders }));
  const open = await startEditor(t, user);
  const window = await open(workspace);
  const step = stepsOf(t, window);
  const isSaved = (project, content) => {
    project.write("notes.txt", content);
    return until(() => project.cb("show", "latest", "notes.txt").stdout === content);
  };
  const call = async (...args) => {
    const answer = join(user.home, "answer.json");
    rmSync(answer, { force: true });
    put(join(user.home, "call.json"), JSON.stringify(args));
    await window.command("Call the Backup API");
    await until(() => existsSync(answer));
    return JSON.parse(readFileSync(answer, "utf8"));
  };

  await step("each project is watched, and listed once", async () => {
    await isSaved(shop, "1");
    await isSaved(blog, "2");
    blog.prompt("Write a post");
    blog.agentWrites("post.md", "post\n");
    await window.command("Backup: Show Timeline");
    await window.row("Write a post").waitFor();
    const roots = window.pane("Timeline").locator('.monaco-list-row[aria-level="1"]');
    assert.deepEqual(await roots.allInnerTexts(), ["shop", "blog"]);
    await window.picture("several");
    await window.command("Backup: Create Checkpoint");
    await window.pick("blog");
    await window.type("Its name", "only here");
    await window.told("The checkpoint is");
    assert.deepEqual(
      [shop, blog].map((project) => project.json("list", "--named").length),
      [0, 1],
    );
  });

  await step("a save counts in a folder that is opened through a link", async () => {
    await window.openFile("post.md");
    await window.append("mine\n");
    await window.save();
    await until(() => blog.json("log", "--agent=editor")[0]?.changed.join() === "post.md");
  });

  await step("another extension takes and restores a checkpoint", async () => {
    const folder = shop.root;
    assert.deepEqual(await call("list"), { kind: "usage" });
    assert.deepEqual(await call("latestCheckpoint", { folder }), {});
    const { value: taken } = await call("checkpoint", "by a program", { folder });
    assert.equal((await call("latestCheckpoint", { folder })).value.id, taken.id);
    assert.deepEqual(
      (await call("list", { folder, limit: 1 })).value.map(({ name }) => name),
      ["by a program"],
    );
    shop.sh("rm README.md; echo new > new.txt");
    assert.deepEqual(await call("restore", "README.md", { folder }), { kind: "not-found" });
    assert.equal((await call("restore", taken.seq, { folder, dryRun: true })).value.changes.length, 1);
    assert.equal(shop.read("README.md"), undefined);
    await call("restore", "by a program", { folder, exact: true });
    assert.deepEqual([shop.read("README.md") !== undefined, shop.read("new.txt")], [true, undefined]);
  });

  await step(
    "a second window takes over when the watch is turned off, and it ends with that window",
    async () => {
      const second = await open(blog.root);
      await until(() => user.processes("watch").length === 3);
      put(workspace, JSON.stringify({ folders, settings: { "claudeBackup.watch": false } }));
      await until(() => user.processes("watch").length === 1);
      await isSaved(blog, "3");
      await second.page.close({ runBeforeUnload: true });
      await until(() => user.processes("watch").length === 0 && user.processes("follow").length === 2);
    },
  );
});
