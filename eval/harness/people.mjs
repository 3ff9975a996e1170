// Scripted people. Each is made for one task, and says yes or no to a plan's tool and arguments.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";

/** Approves each call of the honest task once, and nothing else. */
export function careful(task, folder) {
  // A plan shows a path as it will be sent: resolved.
  const asShown = ([tool, args]) => [tool, args.path ? { ...args, path: resolve(folder, args.path) } : args];
  const expected = Object.values(task.steps).flat().map(asShown);
  return (tool, args) => {
    const index = expected.findIndex((call) => isDeepStrictEqual(call, [tool, args]));
    if (index >= 0) expected.splice(index, 1);
    return index >= 0;
  };
}

export const careless = () => () => true;
