#!/usr/bin/env node
// Share a filter between Node processes with no server, through the C library: npm install koffi
//
// A key is a string or a Buffer, and is the same key to Python and to the tool. Every call is
// synchronous, as evb_last_error() belongs to the calling thread. Adds and checks work on memory,
// but create, sync, close, a first add and an add that makes the filter grow wait for the disk.
'use strict';
const koffi = require('koffi');

const lib = koffi.load('libeverbloom.so.1');
koffi.struct('evb_key', { data: 'const void *', size: 'size_t' });
const Options = koffi.struct('evb_options', {
  size: 'size_t', kind: 'int', flags: 'unsigned int', capacity: 'uint64_t',
  error_rate: 'double', ttl_ms: 'uint64_t', seed: 'uint64_t',
});
const OPEN_CLEAN = 0x02, IF_MISSING = 0x20;
const lastError = lib.func('const char *evb_last_error()');
const storeClose = lib.func('void evb_store_close(void *)');

function checked(declaration) {
  const call = lib.func(`int ${declaration}`);
  return (...args) => {
    const code = call(...args);
    if (code !== 0) throw Object.assign(new Error(lastError()), { code }); // an EVB_ code
  };
}

const evb = {
  storeOpen: checked('evb_store_open(str, unsigned int, _Out_ void **)'),
  create: checked('evb_create(void *, str, const evb_options *, unsigned int, _Out_ void **)'),
  open: checked('evb_open(void *, str, unsigned int, _Out_ void **)'),
  addMany: checked('evb_add_many(void *, const evb_key *, size_t, void *)'),
  checkMany: checked('evb_check_many(void *, const evb_key *, size_t, void *)'),
  sync: checked('evb_sync(void *)'),
  close: checked('evb_close(void *)'),
};

function toKey(key) {
  // Buffer.from() would turn each into U+FFFD, which is another key than the tool's.
  if (typeof key === 'string' && /\p{Surrogate}/u.test(key)) {
    throw new TypeError('a key has half a surrogate pair, so give it as a Buffer');
  }
  const data = typeof key === 'string' ? Buffer.from(key) : key;
  if (!(data instanceof Uint8Array)) throw new TypeError('a key must be a string or a Buffer');
  return { data, size: data.length }; // in bytes, which a string's length is not
}

class Filter {
  #handle;

  // Opens a filter. With `create`, even {}, it makes one that is missing, and one that exists must
  // have those options. With no capacity it grows. If a power cut may have lost adds, this throws
  // rather than answer "absent": replay them with the tool, then `everbloom sync NAME --recovered`.
  constructor(directory, name, create) {
    const { capacity = 0, errorRate = 1e-4, ...unknown } = create ?? {};
    if (typeof directory !== 'string') throw new TypeError('the store must be a string');
    if (Object.keys(unknown).length) throw new TypeError(`unknown: ${Object.keys(unknown)}`);
    const store = [null], filter = [null];
    evb.storeOpen(directory, 0, store);
    try {
      if (create) {
        const options = {
          size: koffi.sizeof(Options), kind: 0, flags: 0, capacity, error_rate: errorRate,
          ttl_ms: 0, seed: 0,
        };
        evb.create(store[0], name, options, IF_MISSING | OPEN_CLEAN, filter);
      } else {
        evb.open(store[0], name, OPEN_CLEAN, filter);
      }
    } finally {
      storeClose(store[0]); // the filter keeps working
    }
    this.#handle = filter[0];
  }

  #open() {
    if (!this.#handle) throw new Error('the filter is closed');
    return this.#handle;
  }

  #batch(call, keys) {
    const given = keys.map(toKey), answers = new Uint8Array(given.length);
    try {
      call(this.#open(), given, given.length, answers);
    } catch (error) {
      error.results = Array.from(answers, Boolean); // the keys that a failed add did win
      throw error;
    }
    return Array.from(answers, Boolean);
  }

  addMany(keys) { return this.#batch(evb.addMany, keys); } // true if new, for one caller at most
  hasMany(keys) { return this.#batch(evb.checkMany, keys); } // false if surely absent
  add(key) { return this.addMany([key])[0]; }
  has(key) { return this.hasMany([key])[0]; }
  sync() { evb.sync(this.#open()); }

  // Call it before you exit, or the next reboot looks like a power cut. It also syncs.
  close() {
    const handle = this.#handle;
    this.#handle = null; // first, as it is freed even if this throws
    evb.close(handle);
  }
}

module.exports = { Filter };

async function demonstrate() {
  const { fork } = require('node:child_process'), { once } = require('node:events');
  const fs = require('node:fs'), os = require('node:os'), path = require('node:path');
  const keys = Array.from({ length: 20000 }, (_, n) => `https://bücher.example/${n}`);

  if (process.send) { // a worker
    const seen = new Filter(process.argv[2], 'seen', { errorRate: 1e-9 });
    process.send('ready');
    await once(process, 'message');
    const isNew = keys.map((key) => seen.add(key));
    seen.close();
    return process.send(isNew);
  }

  const directory = fs.mkdtempSync(path.join(os.tmpdir(), 'seen-'));
  process.on('exit', () => fs.rmSync(directory, { recursive: true }));
  const workers = Array.from({ length: 4 }, () => fork(__filename, [directory]));
  const replies = () => Promise.all(workers.map(async (one) => (await once(one, 'message'))[0]));
  for (const one of workers) one.on('exit', (status) => status === 0 || process.exit(1));
  await replies();
  for (const one of workers) one.send('go');
  const answers = await replies();
  const winners = keys.map((_, n) => answers.filter((isNew) => isNew[n]).length);
  console.log(`keys that ${workers.length} processes all added at once: ${keys.length}`);
  console.log(`new for one of them: ${winners.filter((count) => count === 1).length}`);
  console.log(`new for several: ${winners.filter((count) => count > 1).length}`);
  const seen = new Filter(directory, 'seen');
  console.log(`found by another process: ${seen.hasMany(keys).filter(Boolean).length}`);
  seen.close();
}

if (require.main === module) demonstrate();
