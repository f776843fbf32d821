import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readPresence, recordPresence } from '../../../src/handoff/presence.ts';
import { PLATFORM } from '../../../src/shared/platform.ts';
import { mailboxFolder, presenceFile } from '../../../src/store/handoff-layout.ts';
import { world } from '../../lab/index.ts';

test("a sandbox passes for running only while its process does, also by the first release's record", async () => {
  const w = world();
  mkdirSync(mailboxFolder(w.sandyHome, 'a'), { recursive: true });
  recordPresence(w.sandyHome, 'a', { generation: 'g', autoTurn: false, blocked: null });
  const file = presenceFile(w.sandyHome, 'a');
  const recorded = JSON.parse(readFileSync(file, 'utf8'));
  const isRunningWith = (change: object) => {
    writeFileSync(file, JSON.stringify({ ...recorded, ...change }));
    return readPresence(w.sandyHome, 'a') !== undefined;
  };
  const ended = Number((await w.run(['sh', '-c', 'echo $$'])).stdout);
  expect(isRunningWith({})).toBe(true);
  expect(isRunningWith({ process: undefined })).toBe(true);
  expect(isRunningWith({ process: undefined, pid: ended })).toBe(false);
  expect(isRunningWith({ process: `${process.pid}@an-earlier-process` })).toBe(!PLATFORM.hasProcfs);
});
