import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { formatLetter } from '../../../src/handoff/format/letter.ts';
import { Indexes } from '../../../src/handoff/indexes.ts';
import { twoMachines } from '../../unit/handoff/machines.ts';
import { eventually, letter, settingsFor, town } from '../../unit/handoff/town.ts';

const folder = fs.mkdtempSync(join(tmpdir(), 'sandy-crash-'));
const program = join(folder, 'supervisor.js');
beforeAll(() => {
  const entryPoints = ['supervisor.ts', 'meeting.ts'].map((name) => join(import.meta.dirname, name));
  buildSync({ entryPoints, bundle: true, platform: 'node', outdir: folder, logLevel: 'error' });
});
afterAll(() => fs.rmSync(folder, { recursive: true }));

/** Says whether the supervisor was killed before it had finished. */
async function supervise(home, settings, step = 0) {
  const args = ['--require', join(import.meta.dirname, 'kill-at-step.cjs'), program, home, JSON.stringify(settings)];
  const env = { KILL_AT_STEP: String(step), KILL_FROM: '/index/' };
  const [status, signal] = await once(spawn(process.execPath, args, { env, stdio: 'inherit' }), 'exit');
  if (signal !== 'SIGKILL') expect(status).toBe(0);
  return signal === 'SIGKILL';
}

function leave(outbox, fields = {}) {
  const mail = letter(fields);
  fs.writeFileSync(join(outbox, `send-${randomUUID()}-${mail.kind}_topic.md`), formatLetter(mail));
}

it("loses and doubles nothing, wherever the sender's supervisor is killed", async () => {
  const { launch, home, all, view } = town();
  const b = launch('b', ['a'], { autoTurn: true, quota: 100 });
  let step = 0;
  for (let killed = true; killed; ) {
    step += 1;
    const idle = launch('a', ['b']);
    const question = await b.send({ to: 'a' });
    await idle.stop();
    leave(idle.outbox, { kind: 'handback', to: null, inReplyTo: question.id });
    const settings = settingsFor('a', ['b']);
    killed = await supervise(home, settings, step);

    const a = launch('a', ['b'], { self: settings.self });
    await eventually(() => all().filter((mail) => mail.notified_at)).toHaveLength(step);
    expect([all().length, b.inbox().length, b.notices.length]).toEqual([step * 2, step, step]);
    expect([fs.readdirSync(a.outbox), a.notes(), a.mailbox.targets()?.sends_left]).toEqual([[], [], 9]);
    expect(a.mailbox.view(question.id)?.handoff.answered_by).toBe(view(question.id).answered_by);
    expect(b.inbox()).toContain(view(question.id).answered_by);
    await a.stop();
  }
  expect(step).toBeGreaterThan(12);
}, 60_000);

it("starts no turn twice, wherever the receiver's supervisor is killed", async () => {
  const { launch, home, view } = town();
  const a = launch('a', ['b'], { quota: 100 });
  const settings = settingsFor('b', ['a'], { autoTurn: true, quota: 100 });
  await launch('b', ['a']).stop();
  fs.writeFileSync(join(home, 'turns'), '');
  const endings = new Set();
  for (let step = 1, killed = true; killed; step++) {
    const { id } = await a.send();
    killed = await supervise(home, settings, step);
    const b = launch('b', ['a'], { autoTurn: true, quota: 100 });
    await eventually(b.pending).toBe(0);
    await b.stop();
    const turns = [...fs.readFileSync(join(home, 'turns'), 'utf8').split('\n'), ...b.notices];
    endings.add(`${view(id).reason ?? 'notified'} after ${turns.filter((text) => text.includes(id)).length}`);
  }
  expect([...endings].sort()).toEqual(['notice_unknown after 0', 'notice_unknown after 1', 'notified after 1']);
}, 60_000);

it('takes mail from 10 supervisors at once', async () => {
  const { launch, home, all } = town();
  const senders = Array.from({ length: 10 }, (_, index) => `s${index}`);
  const b = launch('b', senders, { autoTurn: true, quota: 100 });
  for (const name of senders) {
    const sender = launch(name, ['b']);
    await sender.stop();
    for (const body of ['one', 'two']) leave(sender.outbox, { body });
  }
  await Promise.all(senders.map((name) => supervise(home, settingsFor(name, ['b']))));
  await eventually(() => all().filter((mail) => mail.notified_at)).toHaveLength(20);
  expect([b.inbox().length, b.notices.length, new Set(b.notices).size]).toEqual([20, 20, 20]);
}, 60_000);

it.each(['a', 'b'])(
  'loses and doubles nothing, wherever machine %s is killed in an exchange',
  async (victim) => {
    const { a, b, meet } = twoMachines();
    const start = (name, { context, ends }, step) => {
      const args = ['--require', join(import.meta.dirname, 'kill-at-step.cjs'), join(folder, 'meeting.js')];
      const env = { KILL_AT_STEP: String(name === victim ? step : 0), KILL_FROM: '/index/' };
      const child = spawn(process.execPath, [...args, JSON.stringify({ context, ends, dials: name === 'a' })], {
        env,
        stdio: ['pipe', 'pipe', 'inherit'],
      });
      child.stdin.on('error', () => undefined);
      return child;
    };
    let step = 0;
    for (let killed = true; killed; ) {
      step += 1;
      const sent = [(await a.box.send({ files: { log: 'x' } })).id, (await b.box.send({ to: 'a' })).id];
      const children = [start('a', a, step), start('b', b, step)];
      for (const [index, child] of children.entries()) child.stdout.pipe(children[1 - index].stdin);
      const endings = await Promise.all(children.map((child) => once(child, 'exit')));
      killed = endings.some(([, signal]) => signal === 'SIGKILL');
      expect(endings.filter(([status]) => status === 2)).toEqual([]);

      await meet();
      expect([a.box.inbox().length, b.box.inbox().length]).toEqual([step, step]);
      expect(fs.readFileSync(join(b.box.folder, 'inbox', sent[0], 'attachments/log'), 'utf8')).toBe('x');
      for (const { handoffs } of [a, b])
        expect([handoffs.ledger.size(), new Indexes(handoffs).owed()]).toEqual([2 * step, []]);
    }
    expect([...a.all(), ...b.all()].filter(({ reason }) => reason !== 'awaiting_approval')).toEqual([]);
    expect(step).toBeGreaterThan(20);
  },
  180_000,
);
