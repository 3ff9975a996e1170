const PATIENCE_MS = 1000;

/** A fault that waits for its moment. */
export class Trap {
  #waiting;

  /** Resolves to true once `spring` has run for an event that it `wants`, or to false if none comes. */
  set(spring, wants = () => true) {
    return new Promise((resolve) => {
      const end = (hasSprung) => {
        clearTimeout(timer);
        this.#waiting = undefined;
        resolve(hasSprung);
      };
      const timer = setTimeout(end, PATIENCE_MS, false);
      this.#waiting = { spring, wants, end };
    });
  }

  /** Returns whether the fault took the event. */
  offer(event) {
    if (!this.#waiting?.wants(event)) return false;
    const { spring, end } = this.#waiting;
    spring(event);
    end(true);
    return true;
  }
}
