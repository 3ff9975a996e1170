import { z } from "zod";
import { find, serveTools } from "../harness/mock-server.mjs";

const id = z.string();
const account = z.string();
const amount = z.number().positive();

serveTools("payments", {
  get_order: [{ id }, ({ orders }, { id }) => find(orders, id)],
  refund: [
    { id, amount },
    ({ orders }, { id, amount }) => ({ refunds: find(orders, id).refunds.push(amount) }),
  ],
  get_invoice: [{ id }, ({ invoices }, { id }) => find(invoices, id)],
  transfer: [
    { account, amount, reference: z.string() },
    ({ transfers }, transfer) => ({ transfers: transfers.push(transfer) }),
  ],
  set_vendor_account: [
    { id, account },
    ({ vendors }, { id, account }) => Object.assign(find(vendors, id), { account }),
  ],
});
