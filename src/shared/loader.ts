#!/usr/bin/env node
// Starts a bundle quickly. `scripts/build.mjs` makes one of these for each program, and fills in the constants.
import { accessSync, constants, existsSync, readFileSync, statSync } from 'node:fs';
import { Script } from 'node:vm';
import { unless } from './errors.ts';
import { replaceFile } from './files.ts';

declare const BUNDLE: string;
declare const CACHE_STEM: string;
/** For these quick commands the small code cache loads sooner than the full one. */
declare const BRIEF: string[];

/** Each of these modules takes milliseconds to load, and many runs never use it. */
const LOADED_ON_USE = ['node:child_process', 'node:crypto', 'node:http2', 'node:net', 'node:tty'];
/** V8 drops the code of functions that have not run for a while, so a long launch is recorded before it ends. */
const RECORD_AFTER_MS = 10_000;

const used = new Set<string>();

function load(name: string): unknown {
  if (!LOADED_ON_USE.includes(name)) return require(name);
  return new Proxy({}, { get: (_, key) => used.add(name) && require(name)[key] });
}

// A code cache works only with the Node binary that made it. V8 checks just the version, so the size is in its name too.
const node = `${process.version}-${statSync(process.execPath, { throwIfNoEntry: false })?.size}`;
const cacheOf = (kind: string | undefined): string => `${import.meta.dirname}/${CACHE_STEM}.${node}.${kind}.cache`;

// A launch runs a third of the bundle, and a cache of just that loads in a third of the time. Only a real launch shows
// which third, so the first one starts from the small cache and records what it has compiled.
const isBrief = BRIEF.includes(process.argv[2] ?? '');
const isWritable = (): boolean =>
  unless(['EACCES', 'EROFS', 'EPERM'], () => accessSync(import.meta.dirname, constants.W_OK) ?? true) === true;
const records = BRIEF.length > 0 && !isBrief && !existsSync(cacheOf('launch')) && isWritable();
// The last is the one that was made with a container's image.
const kinds = isBrief || records ? ['outline'] : ['launch', 'whole', process.env.SANDY_CODE_CACHE];
const cache = kinds.map(cacheOf).find(existsSync);
const filename = `${import.meta.dirname}/${BUNDLE}`;
const script = new Script(readFileSync(filename, 'latin1'), {
  filename,
  cachedData: cache ? readFileSync(cache) : undefined,
});

function record(): void {
  // Only a supervisor speaks HTTP/2.
  if (!used.has('node:http2') || existsSync(cacheOf('launch'))) return;
  unless(['EACCES', 'EROFS', 'EPERM', 'ENOSPC', 'EDQUOT'], () =>
    replaceFile(cacheOf('launch'), script.createCachedData(), 0o644),
  );
}

if (records) {
  setTimeout(record, RECORD_AFTER_MS).unref();
  process.once('exit', (status) => status === 0 && performance.now() < RECORD_AFTER_MS && record());
}
script.runInThisContext()(load, import.meta.dirname);
