// Stands between the nodes and PostgreSQL, on loopback.
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { defer } from "../../bench/harness/cleanup.mjs";
import { Trap } from "./trap.mjs";

/** An admission is one statement, which PostgreSQL commits before it answers. */
const commits = (chunk) => chunk.includes("FROM remit_admit(") || chunk.includes("COMMIT\0");

/** `trap` is offered each answer to a commit, as a function that cuts its connection. */
export async function startProxy(port) {
  const sockets = new Set();
  const trap = new Trap();
  const server = createServer({ noDelay: true }, (node) => {
    const database = connect({ host: "127.0.0.1", port, noDelay: true });
    const cut = () => {
      for (const socket of [node, database]) {
        sockets.delete(socket);
        socket.destroy();
      }
    };
    for (const socket of [node, database]) sockets.add(socket.on("error", cut).on("close", cut));
    let isCommitting = false;
    node.on("data", (chunk) => {
      isCommitting ||= commits(chunk);
      database.write(chunk);
    });
    database.on("data", (chunk) => {
      if (!(isCommitting && trap.offer(cut))) node.write(chunk);
      isCommitting = false;
    });
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  /** Returns whether there was a connection. */
  function forEachSocket(action) {
    const open = [...sockets];
    for (const socket of open) action(socket);
    return open.length > 0;
  }
  defer(() => server.close() && forEachSocket((socket) => socket.destroy()));
  return { port: server.address().port, trap, forEachSocket };
}
