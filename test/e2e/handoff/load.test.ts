import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { until, world } from '../../lab/index.ts';
import { handoffs, inside, noticedId, openClaude } from './kit.ts';

async function receiverFor(count: number) {
  const w = world({ env: { SANDY_HANDOFF_INTERVAL: '0', SANDY_HANDOFF_QUOTA: '100', SANDY_HANDOFF_AUTO_TURN: '1' } });
  const senders = Array.from({ length: count }, (_, index) => w.workspace(`s${index}`));
  const b = w.workspace('b');
  const model = await w.model(() => ({ text: 'Noted.' }));
  await openClaude(w, b, { SANDY_HANDOFF_PEERS: senders.join() });
  w.env.SANDY_HANDOFF_PEERS = b;

  async function expectEachOnce(total: number) {
    await until(async () => (await handoffs(w)).filter((one) => one.notified_at).length >= total);
    const ids = (await handoffs(w)).map(({ id }) => id).sort();
    expect(ids).toHaveLength(total);
    expect(readdirSync(join(w.sandyHome, 'sandboxes', identifySandbox(b).id, 'mailbox/inbox')).sort()).toEqual(ids);
    const lines = () => model.turns.flatMap((turn) => turn.input.split('\n').map((input) => ({ ...turn, input })));
    const noticed = () => lines().flatMap((line) => noticedId(line) ?? []);
    await until(() => noticed().length >= total);
    expect(noticed().sort()).toEqual(ids);
  }
  return { w, senders, expectEachOnce };
}

it('takes mail from 10 sandboxes at once', async () => {
  const { w, senders, expectEachOnce } = await receiverFor(10);
  const script = 'echo up; sandy-handoff send --to b --topic same';
  const running = senders.map((cwd) => w.spawn(['--exec', 'sh', '-c', script], { cwd }));
  await Promise.all(running.map((sender) => sender.waitFor(/^up/, 60_000)));
  for (const sender of running) sender.child.stdin.end('the same text');
  for (const { done } of running) expect((await done).code).toBe(0);
  await expectEachOnce(10);
});

// crash.test.ts kills before every single write. These are the stages between which the real supervisor is killed.
const STAGES = ['/unsettled/', '/intents/', '000001.json', '/inbox/', '000002.json', '/waiting/', '/results/'];

it("loses and doubles nothing when the sender's sandy is killed at each stage", async () => {
  const { w, senders, expectEachOnce } = await receiverFor(1);
  const NODE_OPTIONS = `--require ${join(import.meta.dirname, 'kill-at-step.cjs')}`;
  for (const stage of STAGES) {
    const env = { NODE_OPTIONS, KILL_FROM: stage, KILL_AT_STEP: '1' };
    const killed = await inside(w, senders[0], `echo ${stage} | sandy-handoff send --to b --topic crash`, { env });
    expect(killed.code, stage).toBe(137);
    expect(await inside(w, senders[0], 'ls -A ~/handoff/outbox')).toMatchObject({ code: 0, stdout: '' });
  }
  await expectEachOnce(STAGES.length);
});
