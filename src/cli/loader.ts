#!/usr/bin/env node
// Starts a bundle from V8's code cache, which saves compiling it. Another Node version just ignores the cache.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Script } from 'node:vm';

declare const BUNDLE: string;
declare const CODE_CACHE: string;

const filename = join(import.meta.dirname, BUNDLE);
const cache = join(import.meta.dirname, CODE_CACHE);
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext()(require, import.meta.dirname);
