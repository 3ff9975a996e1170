/** A place in Remit's own package. The command's bundle lies as deep in it as this module does. */
export function packageFile(path: string): URL {
  return new URL(`../../${path}`, import.meta.url);
}
