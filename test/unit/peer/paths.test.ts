import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Budget } from '../../../src/agents/delivery/budget.ts';
import { runWithin } from '../../../src/agents/delivery/child.ts';
import { remoteMachine } from '../../../src/handoff/peer/ssh.ts';

function enterFolderWith(program, script) {
  const [before, folder] = [process.cwd(), mkdtempSync(join(tmpdir(), 'peer-'))];
  writeFileSync(join(folder, program), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  process.chdir(folder);
  onTestFinished(() => {
    process.chdir(before);
    rmSync(folder, { recursive: true });
  });
  return folder;
}

const budget = () => new Budget(performance.now() + 15_000, new AbortController().signal);

test("a program with a relative path is found from the caller's folder, and runs outside it", async () => {
  enterFolderWith('codex', 'pwd');
  expect(await runWithin(budget(), ['./codex'], {})).toMatchObject({ stdout: '/\n', notStarted: false });
});

test('ssh finds a key file by its relative path', async () => {
  const answer = JSON.stringify({ result: { sessions: [], errors: [] } });
  const findsKey = 'for word; do case $word in IdentityFile=*) key=$(echo "$word" | /usr/bin/cut -d= -f2);; esac; done';
  const folder = enterFolderWith('ssh', `${findsKey}; [ -f "$key" ] && echo '${answer}'`);
  writeFileSync('key', '');
  const listWith = (key) =>
    remoteMachine({ env: { PATH: folder } }, 'stand-in', { 'ssh-opt': ['-i', key] }, budget()).list({});
  await expect(listWith('./key')).resolves.toMatchObject({ sessions: [] });
  await expect(listWith('./absent')).rejects.toThrow('gave no answer');
});
