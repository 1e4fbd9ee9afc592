// How long the timeline takes to open. SNAPSHOTS snapshots are first made by as many of an agent's edits.

import { test } from "node:test";
import { installBinary, startEditor } from "./editor.mjs";
import { User } from "./user.mjs";

const SNAPSHOTS = 10_000;
const EDITS_A_TURN = 10;
const WINDOWS = 5;

test("opening the timeline", async (t) => {
  const user = new User();
  installBinary(user);
  const shop = user.project().setUp();
  for (let edit = 0; edit < SNAPSHOTS; edit++) {
    if (edit % EDITS_A_TURN === 0) {
      shop.prompt(`Prompt ${edit / EDITS_A_TURN + 1}.`);
    }
    shop.agentWrites(`src/${edit % 20}/${edit % 500}.py`, `value = ${edit}\n`);
  }
  shop.cb("push");
  t.diagnostic(`${shop.json("list", "--limit=1")[0].seq} snapshots`);

  const open = await startEditor(t, user);
  for (let round = 0; round < WINDOWS; round++) {
    const window = await open(shop.root);
    await window.status("gap").waitFor();
    const began = performance.now();
    await window.page.locator('.activitybar .action-label[aria-label^="Backup"]').click();
    await window.row(`Prompt ${SNAPSHOTS / EDITS_A_TURN}.`).waitFor();
    t.diagnostic(`${Math.round(performance.now() - began)} ms from the click to the newest turn`);
    // The next window opens with the explorer again.
    await window.command("File: Focus on Files Explorer");
    await window.page.close({ runBeforeUnload: true });
  }
});
