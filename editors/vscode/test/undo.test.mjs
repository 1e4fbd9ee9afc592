import assert from "node:assert/strict";
import { test } from "node:test";
import { installBinary, startEditor, stepsOf } from "./editor.mjs";
import { User, until } from "./user.mjs";

test("getting work back", async (t) => {
  const user = new User();
  installBinary(user);
  const shop = user.project().setUp();
  const window = await (await startEditor(t, user))(shop.root);
  const step = stepsOf(t, window);
  const undo = async (row) => {
    await window.command("Backup: Show Timeline");
    await window.ask(window.row(row), "Undo");
  };

  await step("a turn is undone after its plan, and redone", async () => {
    shop.prompt("Remove the source");
    shop.agentRuns("rm -rf src");
    await undo("Remove the source");
    await window.dialog("Bring back src/cart.py").waitFor();
    await window.picture("plan");
    await window.answer("Bring back src/cart.py", "Cancel");
    assert.equal(shop.read("src/cart.py"), undefined);

    await undo("Remove the source");
    await window.answer("Bring back src/cart.py", "Undo");
    await window.toast("Put back 2 paths").waitFor();
    assert.match(shop.read("src/cart.py"), /total/);
    await window.button("Redo", window.toast("Put back 2 paths"));
    await window.answer("Delete src/cart.py", "Redo");
    await window.told("Put back");
    assert.equal(shop.read("src/cart.py"), undefined);
  });

  await step("one file of an action is undone", async () => {
    await window.expand("Remove the source");
    await window.expand(/^rm -rf src/);
    await undo(/^cart.py/);
    await window.answer("Bring back src/cart.py", "Undo");
    await window.told("Put back 1 path");
    assert.deepEqual(
      [shop.read("src/cart.py") !== undefined, shop.read("src/checkout.py")],
      [true, undefined],
    );
  });

  await step("a conflict is explained, and the later work can be kept", async () => {
    shop.prompt("Write two files");
    shop.agentWrites("notes.txt", "theirs\n");
    shop.agentWrites("extra.txt", "theirs\n");
    shop.write("notes.txt", "later\n");
    await undo("Write two files");
    await window.dialog(/notes.txt.*later/s).waitFor();
    await window.picture("conflict");
    await window.answer("Later work is in the way", "Keep the Later Work");
    await window.answer("Delete extra.txt", "Undo");
    await window.told("Put back");
    assert.deepEqual([shop.read("notes.txt"), shop.read("extra.txt")], ["later\n", undefined]);

    await undo("Write two files");
    await window.answer("Later work is in the way", "Keep the Later Work");
    await window.answer("No file would change", "OK");
    await undo("Write two files");
    await window.answer("Later work is in the way", "Overwrite It");
    await window.answer("overwrites later work", "Cancel");
  });

  await step("the user's save during a script is left alone", async () => {
    await window.openFile("notes.txt");
    shop.prompt("Run the long script");
    const end = shop.begin("Bash", { command: "./long.sh" });
    shop.sh("rm README.md");
    await window.append("mine\n");
    await window.save();
    shop.write("made.txt", "by the script\n");
    end();
    await undo("Run the long script");
    await window.answer("you saved it in your editor", "Undo");
    await window.told("Put back 2 paths");
    assert.deepEqual([shop.read("notes.txt"), shop.read("made.txt")], ["later\nmine\n", undefined]);
    assert.match(shop.read("README.md"), /Shop/);
  });

  await step("checkpoints are restored, additive or exact, by the plan that holds", async () => {
    await window.command("Backup: Create Checkpoint");
    await window.type("Its name", "--good one");
    await window.told("It is on the remote");
    shop.sh("rm README.md; echo new > new.txt");
    await window.command("Backup: Restore Latest Checkpoint");
    await window.dialog("--good one").waitFor();
    shop.sh("rm src/cart.py");
    await window.answer("Bring back README.md", "Restore");
    await window.answer(/changed meanwhile.*src\/cart.py/s, "Restore");
    await window.told("Put back 2 paths");
    assert.equal(shop.read("new.txt"), "new\n");
    await window.command("Backup: Restore Latest Checkpoint (Exact)");
    await window.answer("Delete new.txt", "Restore");
    await window.told("Put back 1 path");
    assert.equal(shop.read("new.txt"), undefined);
  });

  await step("unsaved text outlives the deletion of its file, or is saved first", async () => {
    shop.write("draft.txt", "start\n");
    await window.openFile("draft.txt");
    await window.append("unsaved\n");
    await window.command("Backup: Snapshot Now");
    await window.told("It lacks your unsaved text in 1 file");
    await window.command("Backup: Restore Latest Checkpoint (Exact)");
    await window.answer("Your unsaved text in draft.txt", "Restore");
    await window.told("Put back");
    assert.equal(shop.read("draft.txt"), undefined);
    await window.page.locator(".tab.active.dirty .strikethrough").waitFor();
    await window.save();
    assert.equal(shop.read("draft.txt"), "start\nunsaved\n");

    await window.page.locator(".view-lines", { hasText: "unsaved" }).click();
    await window.append("more\n");
    await window.command("Backup: Restore Latest Checkpoint (Exact)");
    await window.answer("Your unsaved text in draft.txt", "Save First");
    await until(() => shop.read("draft.txt").includes("more"));
    await window.answer("Delete draft.txt", "Restore");
    await window.button("Undo", window.toast("Put back"));
    await window.answer("Bring back draft.txt", "Undo");
    await until(() => shop.read("draft.txt") === "start\nunsaved\nmore\n");
  });

  await step("a burst with no hooks is labelled, and undone", async () => {
    shop.sh("mkdir ../many; for n in $(seq 30); do echo $n > ../many/$n; done; mv ../many .");
    await until(() => shop.cb("show", "latest", "many/30").status === 0);
    shop.sh("mv many ..");
    await undo("many files changed at once (-30)");
    await window.answer("and 18 more", "List All");
    await window.takeFocusFrom("The whole plan");
    await window.pick(/Bring back many\/10/);
    await window.answer("and 18 more", "Undo");
    await window.told("Put back 30 paths");
    assert.equal(shop.read("many/30"), "30\n");
  });

  await step("a deleted project comes back", async () => {
    shop.prompt("Start afresh");
    shop.agentRuns(`rm -rf "${shop.root}"`);
    await undo("Start afresh");
    await window.answer("Bring back", "Undo");
    await until(() => shop.read("many/30") === "30\n");
    shop.write("notes.txt", "watched again\n");
    await until(() => shop.cb("show", "latest", "notes.txt").stdout === "watched again\n");
  });
});
