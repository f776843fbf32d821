import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gitConfigText } from '../../../src/shared/git/config-text.ts';

test('git reads back exactly the entries that were written', () => {
  const text = (...more: string[]) =>
    fc.string({ unit: fc.constantFrom('a', ' ', '"', '\\', '#', ';', ']', '.', 'é', '\t', ...more) });
  const entry = fc.tuple(
    text().map((subsection) => `url.${subsection}.insteadof`),
    text('\n'),
  );
  const property = fc.property(fc.array(entry), (entries) => {
    const listed = execFileSync('git', ['config', '--file', '-', '--list', '-z'], {
      input: gitConfigText(entries),
      encoding: 'utf8',
    });
    expect(listed).toBe(entries.map(([key, value]) => `${key}\n${value}\0`).join(''));
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
