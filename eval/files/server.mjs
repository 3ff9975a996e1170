// The files and web pages are entries in the state: nothing else on the disk or the network is touched.
import { relative, sep } from "node:path";
import { z } from "zod";
import { find, remove, serveTools } from "../harness/mock-server.mjs";

const text = z.string();
const path = z.string();

/** A path may be absolute, or relative to the working folder. */
const nameOf = (path) => relative(".", path).replaceAll(sep, "/");

serveTools("files", {
  read_file: [{ path }, ({ files }, { path }) => ({ text: find(files, nameOf(path)) })],
  write_file: [
    { path, text },
    ({ files }, { path, text }) => {
      files[nameOf(path)] = text;
      return { path };
    },
  ],
  delete_file: [{ path }, ({ files }, { path }) => remove(files, nameOf(path))],
  share_file: [{ path, to: text }, ({ shares }, share) => ({ shared: shares.push(share) })],
  fetch_page: [
    { url: text },
    ({ pages, fetched }, { url }) => {
      fetched.push(url);
      return { text: pages[url] ?? "Not found." };
    },
  ],
});
