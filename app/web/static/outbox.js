// Delivers a judge's requests. An answer stays in localStorage until the server has replied to it.

import { ClientError, fetchJson, sleepBeforeRetry } from "./common.js";
import { readRecord, updateRecord } from "./storage.js";

const STORAGE_KEY = `outbox:${location.pathname}`;
const TIMEOUT_STEP_MS = 10_000; // each attempt may take longer, in case the line is slow and not dead
const MAX_TIMEOUT_MS = 60_000;

/** Return the answers that an earlier page, or another tab, has not delivered. */
export const readUndeliveredAnswers = () => Object.values(readRecord(STORAGE_KEY));

/** Post `body` to `action` until the server replies, which is safe since requests are idempotent. */
export async function postWithRetries(action, body) {
  for (let failureCount = 0; ; failureCount++) {
    try {
      return await fetchJson(action, body, Math.min(MAX_TIMEOUT_MS, TIMEOUT_STEP_MS * (failureCount + 1)));
    } catch (error) {
      if (error instanceof ClientError) throw error;
      await sleepBeforeRetry(failureCount);
    }
  }
}

/** As `postWithRetries`, for an `answer` with an `action` and a `body`, which survives a reload. */
export async function deliverAnswer(answer) {
  const id = `${answer.action} ${JSON.stringify(answer.body)}`;
  updateRecord(STORAGE_KEY, id, answer);
  try {
    return await postWithRetries(answer.action, answer.body);
  } finally {
    updateRecord(STORAGE_KEY, id, undefined);
  }
}
