const actions = [];

/** Runs `action` when the scenario ends, however it ends. */
export function defer(action) {
  actions.push(action);
}

/** Undoes in reverse order, so a server stops before its folder goes. */
export async function cleanUp() {
  while (actions.length > 0) await actions.pop()();
}
