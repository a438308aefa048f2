// Every request runs in a named task. A task that fails for a temporary reason is
// tried again until it succeeds or is cancelled. Its problem is in the state for
// just that long, so no banner outlives its cause.

import { ApiError } from "./api.js";
import { state, update } from "./state.js";

const transientCodes = ["offline", "unavailable", "rate_limited", "too_many_streams"];
const [firstPauseMs, longestPauseMs] = [500, 8000];

const controllers = new Map();
const retrySignal = new EventTarget();

/**
 * Runs work(signal) in place of any task of the same name. The name's first word says what
 * the task is for, as in "vote 17". The work must be safe to repeat. If it is refused for
 * good, onRefused(code) is called, and the problem stays until clearRefusals.
 */
export async function run(name, work, onRefused) {
  cancel(name);
  const controller = new AbortController();
  const { signal } = controller;
  controllers.set(name, controller);

  for (let pauseMs = firstPauseMs; !signal.aborted; pauseMs = Math.min(2 * pauseMs, longestPauseMs)) {
    try {
      await work(signal);
      if (!signal.aborted) cancel(name);
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof ApiError)) console.error(error);
      const code = error instanceof ApiError ? error.code : "unknown";
      const retrying = transientCodes.includes(code);
      if (!retrying) controllers.delete(name);
      update(({ problems }) => (problems[name] = { code, retrying }));
      if (!retrying) return onRefused?.(code);
      await pause(pauseMs * (0.5 + Math.random() / 2));
    }
  }
}

export function cancel(name) {
  controllers.get(name)?.abort();
  controllers.delete(name);
  clearProblem(name);
}

export const isRunning = (name) => controllers.has(name);

export const cancelAll = () => [...controllers.keys()].forEach(cancel);

export function clearProblem(name) {
  if (name in state.problems) update(({ problems }) => delete problems[name]);
}

/** Drops the problems that are not being retried. The trader has moved on from them. */
export function clearRefusals() {
  for (const [name, { retrying }] of Object.entries(state.problems)) {
    if (!retrying) clearProblem(name);
  }
}

/** Ends the pause of every task that is waiting to try again. */
export const retryNow = () => retrySignal.dispatchEvent(new Event("retry"));

export function pause(ms) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      retrySignal.removeEventListener("retry", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    retrySignal.addEventListener("retry", end);
  });
}
