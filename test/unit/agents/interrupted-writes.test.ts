import * as fs from 'node:fs';
import { dirname } from 'node:path';
import { expect, test, vi } from 'vitest';
import { overwriteJson } from '../../../src/agents/claude/state-file.ts';
import { writeSkills } from '../../../src/agents/common/instructions.ts';
import { world } from '../../lab/index.ts';

vi.mock('node:fs', async (original) => {
  const real = await original<typeof fs>();
  return { ...real, writeFileSync: vi.fn(real.writeFileSync), truncateSync: vi.fn(real.truncateSync) };
});

const [SHORT, LONG] = [{ a: 1 }, { name: 'é'.repeat(50) }];

test.each([
  ['grows', SHORT, LONG],
  ['shrinks', LONG, SHORT],
])("Claude's state is whole at each step of a save that %s it", (_, before, after) => {
  const path = world().write('state.json', JSON.stringify(before));
  const stored = () => JSON.parse(fs.readFileSync(path, 'utf8'));
  for (const [step, expected] of [
    [fs.writeFileSync, before],
    [fs.truncateSync, after],
  ]) {
    vi.mocked(step).mockImplementationOnce(() => {
      throw new Error('killed');
    });
    expect(() => overwriteJson(path, JSON.stringify(after))).toThrow('killed');
    expect(stored()).toEqual(expected);
  }
  overwriteJson(path, JSON.stringify(after));
  expect(fs.readFileSync(path, 'utf8')).toBe(JSON.stringify(after));
});

test("a skill that a power cut has emptied is written again, and the user's empty one stays", () => {
  const w = world();
  const [ours, theirs] = ['handoff', 'mine'].map((name) => w.write(`skills/${name}/SKILL.md`, ''));
  writeSkills(dirname(dirname(ours)), [{ name: 'handoff', description: 'Mail', body: 'Send it.' }]);
  expect([ours, theirs].map((path) => fs.readFileSync(path, 'utf8'))).toEqual([
    expect.stringContaining('Send it.'),
    '',
  ]);
});
