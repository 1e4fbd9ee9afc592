import { setTimeout as sleep } from "node:timers/promises";

/**
 * Runs `work` one at a time. The calls that come meanwhile are answered by one more run, after a rest of
 * `restFor(the last run's milliseconds)`. `work` has to handle its own errors.
 */
export function coalesce(
  work: () => Promise<void>,
  restFor: (milliseconds: number) => number = () => 0,
): () => Promise<void> {
  let rested: Promise<unknown> = Promise.resolve();
  let waiting: Promise<void> | undefined;
  const runNext = async (turn: Promise<unknown>): Promise<number> => {
    await turn;
    waiting = undefined;
    const began = performance.now();
    await work();
    return performance.now() - began;
  };
  return () => {
    if (waiting === undefined) {
      const run = runNext(rested);
      rested = run.then((milliseconds) => sleep(restFor(milliseconds)));
      waiting = run.then(() => undefined);
    }
    return waiting;
  };
}
