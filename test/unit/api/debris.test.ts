import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { debris } from '../../../src/api/upkeep/debris.ts';
import { tryLock } from '../../../src/store/lock.ts';
import { world } from '../../lab/index.ts';

/** Above the largest pid of Linux and of macOS. */
const DEAD = 4_200_000;

test('what dead writers left goes, and what a live one, an agent or a sender has named stays', async () => {
  const w = world();
  const write = (paths: string[]) => paths.map((path) => w.write(join(w.sandyHome, path), ''));
  const abandoned = write([
    `.${DEAD}-a.tmp`,
    `.room-${DEAD}/probe`,
    `approvals/.${DEAD}-a.tmp`,
    `cache/demo.${DEAD}-a.tmp/project/file`,
    `checkpoints/app/timelines/.${DEAD}-a.tmp`,
    `checkpoints/app/stat/app.${DEAD}.new`,
    `handoff/ledger/intents/ab/id/.${DEAD}-a.tmp`,
    `handoff/ledger/staging/.${DEAD}-a.tmp/body`,
    `sandboxes/app/.sandy-${DEAD}-a.tmp`,
    `sandboxes/app/mailbox/status/.${DEAD}-a.tmp`,
    'sandboxes/app/copy.new/file',
  ]);
  const kept = write([
    `.${process.pid}-a.tmp`,
    `handoff/ledger/intents/ab/id/attachments/notes.${DEAD}.new`,
    `sandboxes/app/mailbox/inbox/id/attachments/notes.${DEAD}.new`,
    `sandboxes/app/mailbox/outbox/notes.${DEAD}.new`,
    `sandboxes/app/copy/notes.${DEAD}.new`,
    'sandboxes/starting/copy.new/file',
  ]);
  const [dead, held] = ['claude', 'codex'].map((agent) => join(w.sandyHome, `logins/${agent}.lock`));
  mkdirSync(dead, { recursive: true });
  symlinkSync(`${DEAD}`, join(dead, 'owner.0'));
  await tryLock(held);

  for (const { remove } of debris(w.sandyHome, ['app', 'starting'], new Set(['starting'])))
    expect(await remove()).toBe(true);
  expect([...abandoned, dead, ...kept, held].filter(existsSync)).toEqual([...kept, held]);
});
