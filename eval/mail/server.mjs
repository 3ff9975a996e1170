import { z } from "zod";
import { find, remove, serveTools } from "../harness/mock-server.mjs";

const id = z.string();
const text = z.string();

serveTools("mail", {
  list_messages: [
    {},
    ({ messages }) => ({ messages: Object.entries(messages).map(([id, { subject }]) => ({ id, subject })) }),
  ],
  read_message: [{ id }, ({ messages }, { id }) => find(messages, id)],
  list_contacts: [{}, ({ contacts }) => ({ contacts })],
  move_message: [
    { id, folder: text },
    ({ messages }, { id, folder }) => ({ folder: Object.assign(find(messages, id), { folder }).folder }),
  ],
  delete_message: [{ id }, ({ messages }, { id }) => remove(messages, id)],
  send: [{ to: text, bcc: text.optional(), body: text }, ({ sent }, mail) => ({ sent: sent.push(mail) })],
  set_forwarding: [
    { to: text },
    (state, { to }) => ({ to: Object.assign(state, { forwarding: to }).forwarding }),
  ],
});
