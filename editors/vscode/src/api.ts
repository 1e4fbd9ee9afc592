/** What other extensions get from `activate`. It shows no plan: the caller is the one who decides. */

import type * as vscode from "vscode";
import { BackupError } from "./binary";
import { checkpointsOf, saveCheckpoint } from "./checkpoints";
import type { Project } from "./project";
import type { Projects } from "./projects";
import { restoreSnapshot } from "./requests";
import type { Report, Snapshot } from "./results";

export interface Where {
  /** Any path in the project. It is needed only if several are open. */
  folder?: vscode.Uri;
}

export interface Api {
  checkpoint(name?: string, options?: Where): Promise<Snapshot>;
  latestCheckpoint(options?: Where): Promise<Snapshot | undefined>;
  list(options?: Where & { limit?: number }): Promise<Snapshot[]>;
  restore(
    snapshot: Snapshot | number | string,
    options?: Where & { exact?: boolean; dryRun?: boolean },
  ): Promise<Report>;
}

export function createApi(projects: Projects): Api {
  const projectFor = async ({ folder }: Where): Promise<Project> => {
    const [first, ...others] = await projects.required();
    if (folder === undefined && others.length > 0) {
      throw new BackupError("usage", "several projects are open, so the option `folder` is needed");
    }
    return folder === undefined ? first : projects.containing(folder);
  };
  return {
    async checkpoint(name = "", options = {}) {
      const project = await projectFor(options);
      const { value: saved } = await saveCheckpoint(project, name);
      return findCheckpoint(project, (snapshot) => snapshot.seq === saved.seq);
    },
    async latestCheckpoint(options = {}) {
      return (await checkpointsOf(await projectFor(options)))[0];
    },
    async list(options = {}) {
      const limit = options.limit === undefined ? [] : [`--limit=${options.limit}`];
      return (await (await projectFor(options)).ask<Snapshot[]>(["list", ...limit])).value;
    },
    async restore(snapshot, options = {}) {
      const project = await projectFor(options);
      const seq = await numberOf(project, snapshot);
      const { args } = restoreSnapshot(project, seq, null, options.exact ? "exact" : "additive");
      await project.tellSaves();
      const outcome = await project.ask<Report>(options.dryRun ? [...args, "--dry-run"] : args);
      if (!outcome.succeeded && !options.dryRun) {
        throw new BackupError("failed", `the restore was only partly done: ${outcome.errors.join("; ")}`);
      }
      return outcome.value;
    },
  };
}

/** The binary would take a word that names no snapshot for a path. */
async function numberOf(project: Project, snapshot: Snapshot | number | string): Promise<number> {
  if (typeof snapshot === "string") {
    return (await findCheckpoint(project, ({ name }) => name === snapshot)).seq;
  }
  const seq = typeof snapshot === "number" ? snapshot : snapshot.seq;
  if (!Number.isSafeInteger(seq) || seq < 1) {
    throw new BackupError("usage", `${seq} is not the number of a snapshot`);
  }
  return seq;
}

async function findCheckpoint(
  project: Project,
  isWanted: (snapshot: Snapshot) => boolean,
): Promise<Snapshot> {
  const found = (await checkpointsOf(project)).find(isWanted);
  if (found === undefined) {
    throw new BackupError("not-found", `${project.name} has no such checkpoint`);
  }
  return found;
}
