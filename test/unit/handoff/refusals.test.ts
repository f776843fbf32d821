import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { formatLetter } from '../../../src/handoff/format/letter.ts';
import { recordPair } from '../../../src/handoff/pairs.ts';
import { peersFile } from '../../../src/store/handoff-layout.ts';
import { eventually, letter, refusal, town } from './town.ts';

const REAL_KEY = 'plain-looking-credential';
const LIMIT = 256 * 1024;

it.each([
  ['target_not_launched', { to: 'never' }],
  ['not_in_sender_peers', { to: '/dev/stranger' }],
  ['not_in_target_peers', { to: 'aloof' }],
  ['expired', { expiresAt: '2020-01-01T00:00:00Z' }],
  ['too_large', { body: 'x'.repeat(LIMIT + 1) }],
  ['bad_name', { topic: '../Up' }],
  ['bad_front_matter', { action: 'obey' }],
  ['secret_content', { body: `one\n${REAL_KEY}\n` }],
  ['not_received', { kind: 'handback', inReplyTo: '00000000-0000-4000-8000-000000000000' }],
])('refuses with %s, leaves a note, makes no intent, and takes the sound twin', async (reason, fields) => {
  const { launch, all } = town();
  const a = launch('a', ['b', 'never', 'aloof'], { secrets: [REAL_KEY] });
  const b = launch('b', ['a']);
  launch('aloof', ['b']);
  launch('stranger', ['a']);
  await expect(a.send(fields)).rejects.toEqual(refusal(reason));
  expect(a.notes()).toEqual([expect.stringContaining(reason)]);
  expect([all(), b.inbox(), fs.readdirSync(a.outbox)]).toEqual([[], [], []]);
  const { id } = await a.send({ body: 'x'.repeat(LIMIT), expiresAt: '2999-01-01T00:00:00Z' });
  expect(b.inbox()).toEqual([id]);
});

it('finds each shape of secret and never repeats it', async () => {
  const { launch } = town();
  const a = launch('a', ['b'], { secrets: [REAL_KEY, 'none'] });
  launch('b', ['a']);
  const tail = 'A1B2C3D4E5F6G7H8I9J0K1L2M3N4O5P6Q7R8';
  const shapes = ['sk-ant-', 'ghp_', 'github_pat_', 'AKIA', 'xoxb-', 'AIza', 'sk-proj-'].map((start) => start + tail);
  for (const secret of [...shapes, REAL_KEY, `-----BEGIN OPENSSH ${'PRIVATE'} KEY-----\nb3BlbnNzaC1rZXktdjEAAAAA`]) {
    const error = await a.send({ body: `see\nKEY=${secret}\n` }).catch((thrown) => thrown);
    expect(error).toMatchObject({ reason: 'secret_content', message: expect.stringContaining('Line 2') });
    expect(error.message + a.notes().join()).not.toContain(secret);
  }
  await expect(a.send({ topic: REAL_KEY })).rejects.toEqual(refusal('secret_content'));
  expect(a.notes().join()).not.toContain(REAL_KEY);
  await a.send({ body: 'none of the risk-anticipation, high_scores or sk-ant- prefixes is one' });
});

it('refuses a duplicate and a spent quota; a new launch renews only the quota', async () => {
  const { launch } = town();
  const first = launch('a', ['b'], { quota: 2 });
  const b = launch('b', ['a']);
  const { id } = await first.send({ body: 'same' });
  await expect(first.send({ body: 'same' })).rejects.toThrow(id);
  await first.send();
  await expect(first.send()).rejects.toEqual(refusal('quota_spent'));
  await first.stop();
  const second = launch('a', ['b'], { quota: 2 });
  await expect(second.send({ body: 'same' })).rejects.toEqual(refusal('duplicate'));
  await second.send();
  expect(b.inbox()).toHaveLength(3);
});

it("takes no reply or receipt for another sandbox's mail, and no handback to a third party", async () => {
  const { launch, view } = town();
  const [a, b, c] = [launch('a', ['b', 'c']), launch('b', ['a', 'c']), launch('c', ['a', 'b'])];
  const { id } = await a.send();
  for (const other of [a, c]) {
    await expect(other.reply(id)).rejects.toEqual(refusal('not_received'));
    await expect(other.ack(id)).rejects.toEqual(refusal('not_received'));
  }
  await expect(b.reply(id, { to: 'c' })).rejects.toEqual(refusal('bad_front_matter'));
  expect(view(id)).toMatchObject({ acknowledged_at: null, answered_at: null });
  expect(await b.reply(id)).toMatchObject({ to: '/dev/a', hop: 2 });
});

it('goes by the latest record of consent, and by a revocation above all', async () => {
  const { launch, home } = town();
  const a = launch('a', ['b']);
  await launch('b', ['a']).stop();
  recordPair(home, { here: { workspace: '/dev/b' }, there: { workspace: '/dev/a' } }, 'unpaired');
  await expect(a.send()).rejects.toEqual(refusal('unpaired'));
  recordPair(home, { here: { workspace: '/dev/a' }, there: { workspace: '/dev/b' } }, 'paired');
  await a.send();
  fs.rmSync(peersFile(home, 'b'));
  await expect(a.send()).rejects.toEqual(refusal('target_not_launched'));
});

it('takes a path, an alias or a unique name for a peer', async () => {
  const { launch } = town();
  const a = launch('a', ['b', 'x/twin', 'y/twin']);
  launch('b', ['a']);
  for (const to of ['/dev/b', '/dev/b/', '~/b', 'b']) expect((await a.send({ to })).to).toBe('/dev/b');
  await expect(a.send({ to: 'twin' })).rejects.toEqual(refusal('ambiguous_target'));
});

it('refuses hand-made entries that are not plain text files, and keeps them for their writer', async () => {
  const { launch, all, home } = town();
  const a = launch('a', ['b']);
  launch('b', ['a']);
  const sound = (topic) => formatLetter(letter({ topic }));
  fs.writeFileSync(join(home, 'private.md'), sound('link'));
  fs.symlinkSync(join(home, 'private.md'), join(a.outbox, 'handoff_link.md'));
  execFileSync('mkfifo', [join(a.outbox, 'handoff_fifo.md')]);
  fs.mkdirSync(join(a.outbox, 'handoff_folder.md/inner'), { recursive: true });
  fs.writeFileSync(join(a.outbox, 'handoff_latin.md'), Buffer.from(`${sound('latin')}caf\xe9`, 'latin1'));
  fs.writeFileSync(join(a.outbox, 'handoff_big.md'), sound('big').padEnd(LIMIT + 1, 'x'));
  fs.writeFileSync(join(a.outbox, 'handoff_text.txt'), sound('text'));
  fs.writeFileSync(join(a.outbox, 'x'.repeat(255)), sound('long'));
  fs.writeFileSync(join(a.outbox, 'handoff_bare.md'), '# No front matter\n');
  await a.stop();
  const reasons = a.notes().map((note) => /\((\w+)\)/.exec(note)?.[1]);
  expect(reasons.sort().join(' ')).toBe(
    'bad_front_matter bad_name bad_name not_regular_file not_regular_file not_regular_file not_utf8 too_large',
  );
  expect(all()).toEqual([]);
  expect(fs.readdirSync(a.outbox).filter((name) => name.endsWith('.refused'))).toHaveLength(8);
});

it('keeps a bounded number of notes under a flood, and starts no turn with them', async () => {
  const { launch } = town();
  const a = launch('a', ['b'], { autoTurn: true });
  await Promise.allSettled(Array.from({ length: 100 }, () => a.send({ topic: 'BAD' })));
  await eventually(() => fs.readdirSync(a.outbox)).toEqual([]);
  expect(a.notes()).toHaveLength(50);
  expect(a.notices).toEqual([]);
});
