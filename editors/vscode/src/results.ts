/** What the binary prints under `--json`, as far as the extension reads it. Times are RFC 3339. */

export interface Snapshot {
  seq: number;
  id: string;
  time: string;
  name: string | null;
  message: string;
  files: number;
  pinned: boolean;
  pushed: boolean;
  changes: { added: number; removed: number; modified: number } | null;
}

/** What an action or a turn did. Paths are from the project's root, or absolute. Lists end at 1,000. */
export interface Effects {
  id: number;
  time: string;
  agent: string;
  before: number | null;
  changed: string[];
  changed_count: number;
  presumed: string[];
  git: string[];
  unsaved: string[];
  out_of_reach: string[];
  reversible: boolean;
  destructive: boolean;
  undone: boolean;
}

export interface Turn extends Effects {
  prompt: string | null;
  actions: number[];
}

export interface Action extends Effects {
  kind: string;
  summary: string;
  added: string[];
  removed: string[];
  failed: boolean;
  finished: boolean;
  partly_undone: boolean;
}

export interface Difference {
  added: string[];
  removed: string[];
  modified: string[];
}

export interface Version {
  path: string;
  seq: number;
  time: string;
  bytes: number;
  outside: boolean;
}

export interface Gap {
  kind: string;
  message: string;
  fix: string;
}

export type Share = "none" | "part" | "all";

export interface Status {
  exists: boolean;
  snapshot: number | null;
  remote: string | null;
  failure: string | null;
  offline_seconds: number | null;
  encrypted: boolean;
  survives: { deleted_file: Share; deleted_project: Share; lost_machine: Share };
  gaps: Gap[];
}

export interface Saved {
  seq: number;
  created: boolean;
  pushed: boolean;
  error: string | null;
}

export interface Step {
  path: string;
  action: "delete" | "remove_folder" | "create_folder" | "create" | "replace" | "set_mode";
}

export interface PathWithReason {
  path: string;
  reason: string;
}

export interface Conflict extends PathWithReason {
  lines: string[];
}

/** What a restore or an undo did, or would do. */
export interface Report {
  safety: number | null;
  action: number | null;
  changes: Step[];
  skipped: PathWithReason[];
  git: string[];
  notes: string[];
  warnings?: string[];
  outdated?: PathWithReason[];
  unrecorded?: string[];
  presumed?: string[];
  merged?: string[];
  conflicts?: Conflict[];
}
