/** Resolves when the process is asked to stop. A second signal ends it at once. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => resolve());
  });
}

/** Resolves when the process that started this one has died. Its pipes may live on in others. */
export function parentGone(): Promise<void> {
  const parent = process.ppid;
  return new Promise((resolve) => setInterval(() => process.ppid !== parent && resolve(), 500).unref());
}
