import assert from "node:assert/strict";
import { test } from "node:test";
import { ROW_UNKNOWN, installBinary, startEditor, stepsOf } from "./editor.mjs";
import { User, until } from "./user.mjs";

test("the views", async (t) => {
  const user = new User();
  installBinary(user);
  const shop = user.project().setUp();
  shop.prompt("Add a discount to the cart");
  shop.agentWrites(
    "src/cart.py",
    "def total(items, discount=0):\n    gross = sum(item.price for item in items)\n    return gross * (1 - discount)\n",
  );
  shop.agentWrites("tests/test_cart.py", "def test_discount():\n    assert total([], 0.1) == 0\n");
  shop.cb("save", "--force", "--name", "Discounts work");
  shop.prompt("Tidy up the project");
  shop.agentRuns("sed -i s/Shop/Store/ README.md");
  shop.agentRuns("rm -rf src/checkout.py notes.txt");
  const window = await (await startEditor(t, user))(shop.root);
  const step = stepsOf(t, window);

  await step("the timeline has turns and checkpoints, newest first", async () => {
    await window.command("Backup: Show Timeline");
    await window.row("Tidy up").waitFor();
    assert.deepEqual(await window.labels(), [
      "Tidy up the project",
      "Discounts work",
      "Add a discount to the cart",
    ]);
    await window.expand("Tidy up");
    await window.expand("rm -rf");
    assert.equal(await window.row("rm -rf").locator(".codicon-warning").count(), 1);
    assert.equal(await window.row("Add a discount").locator(".codicon-warning").count(), 0);
  });

  await step("a file opens as it was before and after", async () => {
    await window.click(window.row(/^checkout.py/));
    await window.diffSide("original", /charge/).waitFor();
    await window.expand("Add a discount");
    await window.expand("src/cart.py");
    await window.click(window.row(/^cart.py/));
    await window.diffSide("modified", /discount=0/).waitFor();
    await window.diffSide("original", /total\(items\)/).waitFor();
    await window.widenSideBar();
    await window.picture("timeline");
  });

  await step("it is searched", async () => {
    await window.command("Backup: Search Timeline");
    await window.takeFocusFrom("Text in a prompt");
    await window.type("Text in a prompt", "CHECKOUT");
    await until(async () => !(await window.labels()).includes("Discounts work"));
    await until(
      async () =>
        (await window.labels()).join() ===
        "Tidy up the project,rm -rf src/checkout.py notes.txt,notes.txt,checkout.py",
    );
    await window.press(window.pane("Timeline").locator(".pane-header"), "Clear Search");
    await window.row("Discounts work").waitFor();
  });

  await step("it follows the agent, and shows hostile names as text", async () => {
    const name = "--force $(zap) [a](command:x) `touch owned`\n.txt";
    shop.prompt("$(bug) [click](command:workbench.action.quit) <b>bold</b>");
    shop.agentWrites(name, "odd\n");
    await window.expand("$(bug) [click](command:workbench.action.quit) <b>bold</b>");
    await window.expand("--force");
    const row = window.row(/^--force \$\(zap\) \[a\]\(command:x\) `touch owned`\\u\{a\}\.txt$/);
    await window.click(row);
    await window.diffSide("modified", "odd").waitFor();
    await window.ask(row, "Undo");
    await window.answer("Delete --force $(zap) [a](command:x)", "Undo");
    await window.told("Put back");
    assert.deepEqual([shop.read(name), shop.read("owned")], [undefined, undefined]);
  });

  await step("a button whose row the editor has forgotten says so", async () => {
    // The key runs the button's command with no row, as the editor does while it draws a view again.
    await window.page.keyboard.press("Control+Alt+u");
    await window.told(ROW_UNKNOWN);
  });

  await step("a deleted file is found, read and recovered", async () => {
    await window.command("Backup: Find Deleted Files");
    await window.type("Part of a name", "check");
    await until(async () => (await window.labels("Deleted Files")).join() === "checkout.py");
    await window.click(window.row("checkout.py", "Deleted Files"));
    await window.page.locator(".view-lines", { hasText: "charge" }).waitFor();
    await window.picture("deleted");
    await window.ask(window.row("checkout.py", "Deleted Files"), "Recover");
    await window.answer("Bring back src/checkout.py", "Recover");
    await window.told("Put back 1 path");
    assert.match(shop.read("src/checkout.py"), /charge/);
    await window.row("Nothing matches", "Deleted Files").waitFor();
  });

  await step("a file's history is a click from the explorer", async () => {
    await window.command("File: Focus on Files Explorer");
    await window.menu(
      window.page.locator(".explorer-folders-view .monaco-list-row", { hasText: "README.md" }),
      "Show Backup History",
    );
    await until(async () => (await window.labels("File History")).length === 2);
    const oldest = window.pane("File History").locator('.monaco-list-row[data-index="1"]');
    await window.click(oldest);
    await window.diffSide("original", /#.Shop/).waitFor();
    await window.picture("history");
    await window.ask(oldest, "Restore");
    await window.answer("Replace README.md", "Restore");
    await window.told("Put back");
    assert.match(shop.read("README.md"), /^# Shop/);
  });

  await step("and from a row", async () => {
    await window.command("Backup: Find Deleted Files");
    await window.type("Part of a name", "notes");
    const history = window.pane("File History").locator(".pane-header", { hasText: "notes.txt" });
    await window.onRow(
      () => window.menu(window.row("notes.txt", "Deleted Files"), "Show Backup History"),
      history,
    );
  });

  await step("a long list goes on", async () => {
    shop.agentRuns("for n in $(seq 100 220); do echo $n > $n.part; done");
    shop.agentRuns("rm *.part");
    await window.command("Backup: Find Deleted Files");
    await window.type("Part of a name", "*.part");
    const list = window.pane("Deleted Files").locator(".monaco-list");
    const more = window.row("Show more", "Deleted Files");
    await until(() => list.press("End").then(() => more.isVisible()));
    await window.click(more);
    await list.locator('[aria-setsize="121"]').first().waitFor();
  });

  await step("any snapshot can be restored", async () => {
    await window.pane("File History").locator(".pane-header .title").click();
    await window.pane("Deleted Files").locator(".pane-header .title").click();
    await window.pane("Timeline").locator(".pane-header .title").click();
    await window.pane("Snapshots").locator(".pane-header .title").click();
    await window.expand("first snapshot", "Snapshots");
    await window.row(/^test_cart.py/, "Snapshots").waitFor();
    await window.picture("snapshots");
    await window.onRow(() => window.menu(window.row("first snapshot", "Snapshots"), "Restore Exactly"));
    await window.answer("Delete tests/test_cart.py", "Restore");
    await window.told("Put back");
    shop.sh('test -z "$(git status --porcelain)"');
  });
});
