import { expect, test } from 'vitest';
import { imageLayers } from '../../src/images/layers.ts';
import { chooseToolchains } from '../../src/images/toolchains.ts';

const agent = (name: string, version = '1') => ({
  name,
  version,
  image: `sandy-${name}`,
  package: name,
  command: name,
});
const IMAGE = { base: 'node', toolchains: ['c', 'go'], agents: [agent('a'), agent('b')], skillPacks: [] };

function rebuilt(change: object) {
  const before = imageLayers(IMAGE).map(({ tag }) => tag);
  return imageLayers({ ...IMAGE, ...change }).flatMap(({ tag }) => (before.includes(tag) ? [] : tag.split(':')[0]));
}

test.each([
  [{ agents: [agent('b'), agent('a')], registry: 'https://mirror.example', network: 'host', caCerts: '/ca.pem' }, []],
  [{ agents: [agent('a')] }, []],
  [{ agents: [agent('a'), agent('b', '2')] }, ['sandy-b', 'sandy-full']],
  [{ toolchains: ['c'] }, ['sandy-a', 'sandy-b', 'sandy-full']],
  [{ project: { name: 'sandy-project-x', hash: 'h' } }, ['sandy-project-x']],
])('%j rebuilds %j', (change, layers) => {
  expect(rebuilt(change)).toEqual(layers);
});

test.each([
  [['all'], ['c', 'python', 'go', 'rust', 'bun']],
  [
    ['rust', 'node'],
    ['c', 'rust'],
  ],
  [['none'], []],
])('the toolchains %j come to %j', (names, chosen) => {
  expect(chooseToolchains(names)).toEqual(chosen);
});
