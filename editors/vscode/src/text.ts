/** Words for people. File names, prompts and commands pass through here before they are shown. */

const UNSEEN = /[\p{Cc}\p{Bidi_Control}]/gu;
const ZERO_WIDTH_SPACE = "\u200b";

/** Shows control characters as escapes, so that a name cannot pass for two lines or run backwards. */
export function oneLine(text: string): string {
  return text.replace(UNSEEN, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/** For notifications, pickers and the status bar, which make links of `[a](b)` and icons of `$(a)`. */
export function inert(text: string): string {
  return oneLine(text.replace(/\s*\n\s*/g, " ")).replace(/([\]$])\(/g, `$1${ZERO_WIDTH_SPACE}(`);
}

export function shorten(text: string, limit: number): string {
  const characters = Array.from(text);
  return characters.length > limit ? `${characters.slice(0, limit - 1).join("")}…` : text;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

export function size(bytes: number): string {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), units.length - 1);
  return `${(bytes / 1000 ** power).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${units[power]}`;
}

/** A time of day rather than an age, which would be wrong a minute later. */
export function when(time: string): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? {} : ({ month: "short", day: "numeric" } as const);
  return date.toLocaleString(undefined, { ...day, hour: "numeric", minute: "2-digit" });
}

export function exactly(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** Joins the parts that are there, as in "2 files · 14:32". */
export function dotted(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}

/** The binary's messages start in lower case, since a terminal has "error:" before them. */
export function sentence(clause: string): string {
  const capitalised = clause.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
  return /[.?!]$/.test(capitalised) ? capitalised : `${capitalised}.`;
}

export function explain(error: unknown): string {
  return sentence(error instanceof Error ? error.message : String(error));
}

export function firstLines(lines: string[], limit: number): string[] {
  const more = lines.length - limit;
  return more > 0 ? [...lines.slice(0, limit), `and ${more.toLocaleString()} more`] : lines;
}
