import { readdirSync, readFileSync } from 'node:fs';
import { Script } from 'node:vm';
import { expect, test } from 'vitest';
import { distPath } from '../../../src/shared/release.ts';

test.each([
  ['sandy', ''],
  ['sandy-peer', ''],
  ['guest', 'guest'],
])('this Node accepts each code cache of %s', (name, folder) => {
  const source = readFileSync(distPath(folder, `${name}.bundle.js`), 'latin1');
  // A launch with another Node, as in the end-to-end tests, leaves a cache of its own.
  const caches = readdirSync(distPath(folder)).filter((file) =>
    new RegExp(`^${name}-\\w{16}\\.${process.version}-.*cache$`).test(file),
  );
  expect(caches).not.toEqual([]);
  for (const filename of caches) {
    const cachedData = readFileSync(distPath(folder, filename));
    expect(new Script(source, { filename, cachedData }).cachedDataRejected).toBe(false);
  }
});
