import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { route } from '../../../src/agents/codex/route.ts';
import { Deadline } from '../../../src/agents/delivery/deadline.ts';
import { remoteMachine } from '../../../src/handoff/peer/ssh.ts';

function folderWith(program, script) {
  const folder = mkdtempSync(join(tmpdir(), 'peer-'));
  writeFileSync(join(folder, program), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

test("a program with a relative path is found from the caller's folder, and runs outside it", async () => {
  const cwd = folderWith('codex', '[ "$PWD" = / ] && echo codex-cli 1.2.3');
  const id = '00000000-0000-4000-8000-000000000000';
  mkdirSync(join(cwd, '.codex/sessions', id), { recursive: true });
  const address = { to: `codex:${id}`, codexBin: './codex', allowInactive: true };
  expect(await route.resolve({ env: {}, userHome: cwd, cwd }, address, new Deadline(15_000))).toMatchObject({ id });
});

test('ssh finds a key file by its relative path', async () => {
  const answer = JSON.stringify({ result: { sessions: [], errors: [] } });
  const findsKey = 'for word; do case $word in IdentityFile=*) key=$(echo "$word" | /usr/bin/cut -d= -f2);; esac; done';
  const folder = folderWith('ssh', `${findsKey}; [ -f "$key" ] && echo '${answer}'`);
  writeFileSync(join(folder, 'key'), '');
  const listWith = (key) =>
    remoteMachine(
      { context: { env: { PATH: folder }, cwd: folder }, ssh: { words: ['-i', key] }, deadline: new Deadline(15_000) },
      'stand-in',
    ).list({});
  await expect(listWith('./key')).resolves.toMatchObject({ sessions: [] });
  await expect(listWith('./absent')).rejects.toThrow('gave no answer');
});
