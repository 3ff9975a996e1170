interface Cache<Key, Value> {
  has(key: Key): boolean;
  get(key: Key): Value | undefined;
  set(key: Key, value: Value): unknown;
}

/** The value under `key`, which is worked out the first time. */
export function remember<Key, Value>(cache: Cache<Key, Value>, key: Key, work: () => Value): Value {
  if (!cache.has(key)) cache.set(key, work());
  return cache.get(key) as Value;
}
