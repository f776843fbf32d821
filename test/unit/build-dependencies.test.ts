import { expect, test } from 'vitest';
import { buildDependencies } from '../../scripts/build-dependencies.mjs';

test("the build's lockfile has what the bundled packages need, at any depth, and none of the test tools", () => {
  const packages = {
    '': { devDependencies: { bundled: '1', vitest: '1', typescript: '1', '@types/node': '1' } },
    'node_modules/bundled': {
      dependencies: { nested: '2' },
      optionalDependencies: { binary: '1' },
      peerDependencies: { peer: '1', typescript: '1' },
      peerDependenciesMeta: { typescript: { optional: true } },
    },
    'node_modules/bundled/node_modules/nested': { dependencies: { bundled: '1', hoisted: '1' } },
    'node_modules/binary': { integrity: 'sha512-kept' },
    'node_modules/peer': {},
    'node_modules/hoisted': {},
    'node_modules/nested': {},
    'node_modules/vitest': { dependencies: { nested: '1' } },
    'node_modules/typescript': {},
    'node_modules/@types/node': {},
  };
  const kept = ['bundled', 'bundled/node_modules/nested', 'binary', 'peer', 'hoisted'].map(
    (it) => `node_modules/${it}`,
  );
  expect(buildDependencies({ lockfileVersion: 3, packages })).toEqual({
    lockfileVersion: 3,
    packages: {
      '': { devDependencies: { bundled: '1' } },
      ...Object.fromEntries(kept.map((it) => [it, packages[it]])),
    },
  });
});
