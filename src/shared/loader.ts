#!/usr/bin/env node
// Starts a bundle quickly. `scripts/build.mjs` makes one of these for each program, and fills in the constants.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { Script } from 'node:vm';

declare const BUNDLE: string;
declare const CACHE_STEM: string;
/** The first arguments that run so little that a code cache of the outermost function beats one of them all. */
declare const BRIEF: string[];

/** Each takes milliseconds to load, and many runs never call it. */
const LOADED_ON_USE = ['node:child_process', 'node:crypto', 'node:http2', 'node:net', 'node:tty'];

function load(name: string): unknown {
  return LOADED_ON_USE.includes(name) ? new Proxy({}, { get: (_, key) => require(name)[key] }) : require(name);
}

const filename = `${import.meta.dirname}/${BUNDLE}`;
const extent = BRIEF.includes(process.argv[2] ?? '') ? 'outline' : 'whole';
// A cache suits only the very Node that made it, and an image has its own. V8 would notice only another version.
const node = `${process.version}-${statSync(process.execPath, { throwIfNoEntry: false })?.size}`;
const cache = `${import.meta.dirname}/${CACHE_STEM}.${node}.${extent}.cache`;
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(load, import.meta.dirname);
