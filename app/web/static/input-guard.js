// Keeps a repeated click from acting on whatever has replaced its target.

import { sleep } from "./common.js";

/** Longer than the 500 ms within which operating systems count two clicks as a double click. */
const DOUBLE_CLICK_MS = 650;

export class InputGuard {
  #holdCount = 0;
  #onChange;

  /** @param onChange Called whenever `isActive` may have changed. */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  /** Whether input must be ignored. */
  get isActive() {
    return this.#holdCount > 0;
  }

  /** Be active until `promise` settles, and return its result. */
  async holdUntil(promise) {
    this.#holdCount++;
    this.#onChange();
    try {
      return await promise;
    } finally {
      this.#holdCount--;
      this.#onChange();
    }
  }

  /** Be active for at least the next `milliseconds`. */
  holdFor(milliseconds = DOUBLE_CLICK_MS) {
    this.holdUntil(sleep(milliseconds));
  }
}
