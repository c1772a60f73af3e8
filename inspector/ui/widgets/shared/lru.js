/** A Map that drops its least recently used entry when it is full. `set` and `touch` count as uses; `get` does not. */
export class LruMap extends Map {
  constructor(limit) {
    super();
    this.limit = limit;
  }

  set(key, value) {
    this.delete(key);
    super.set(key, value);
    if (this.size > this.limit) this.delete(this.keys().next().value);
    return this;
  }

  /** Marks an entry as just used. Returns whether there is one. */
  touch(key) {
    if (this.has(key)) this.set(key, this.get(key));
    return this.has(key);
  }
}
