/** The parts of remit.yaml that say how callers prove who they are. */
import { text } from "./values.ts";

export const publicUrl = text
  .refine(
    (url) => /^https?:/.test(url) && URL.parse(url)?.origin === url.replace(/\/$/, ""),
    "an origin in lower case, without a path, such as https://remit.example.com",
  )
  .transform((url) => url.replace(/\/$/, ""));
