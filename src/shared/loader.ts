#!/usr/bin/env node
// Starts a bundle quickly. `scripts/build.mjs` makes one of these for each program, and fills in the constants.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { Script } from 'node:vm';

declare const BUNDLE: string;
declare const CACHE_STEM: string;
/** For these quick commands the small code cache loads sooner than the full one. */
declare const BRIEF: string[];

/** Each of these modules takes milliseconds to load, and many runs never use it. */
const LOADED_ON_USE = ['node:child_process', 'node:crypto', 'node:http2', 'node:net', 'node:tty'];

function load(name: string): unknown {
  return LOADED_ON_USE.includes(name) ? new Proxy({}, { get: (_, key) => require(name)[key] }) : require(name);
}

const filename = `${import.meta.dirname}/${BUNDLE}`;
const extent = BRIEF.includes(process.argv[2] ?? '') ? 'outline' : 'whole';
// A code cache works only with the Node binary that made it. V8 checks just the version, so the size is in its name
// too.
const node = `${process.version}-${statSync(process.execPath, { throwIfNoEntry: false })?.size}`;
// In a container, the second kind is the one that was made with its image.
const cache = [extent, process.env.SANDY_CODE_CACHE]
  .map((kind) => `${import.meta.dirname}/${CACHE_STEM}.${node}.${kind}.cache`)
  .find(existsSync);
const cachedData = cache ? readFileSync(cache) : undefined;
new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(load, import.meta.dirname);
