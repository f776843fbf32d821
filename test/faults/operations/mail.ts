// Sending a handoff or a tracked message, and deciding on one.
import assert from 'node:assert/strict';
import { until } from '../../lab/until.ts';
import { SANDY } from '../../lab/world.ts';
import type { Operation, Scene } from '../scene.ts';

const send = (topic: string) => `echo body-of-${topic} | sandy-handoff send --to receiver --topic ${topic}`;
const DRAIN_OUTBOX =
  'for _ in $(seq 300); do ls ~/handoff/outbox/*.md >/dev/null 2>&1 || exit 0; sleep 0.1; done; exit 1';

async function pair(scene: Scene) {
  const [sender, receiver] = [scene.project('sender'), scene.project('receiver')];
  scene.w.env.SANDY_HANDOFF_INTERVAL = '0';
  await scene.sandy(sender, ['--pair', receiver]);
  for (const cwd of [receiver, sender]) await scene.inside(cwd, 'true');
  const listed = async () => JSON.parse((await scene.sandy(sender, ['--handoffs', '--json'])).stdout).handoffs;
  return { sender, receiver, listed };
}

export const handoff: Operation = async (scene) => {
  const { sender, receiver, listed } = await pair(scene);
  const stored = new Set<string>();
  return async (n) => ({
    cwd: sender,
    args: ['--exec', 'sh', '-c', send(`letter-${n}`)],
    async verify({ stdout }) {
      await scene.inside(sender, DRAIN_OUTBOX);
      const all = await listed();
      const copies = all.filter(({ topic }) => topic === `letter-${n}`).map(({ id }) => id);
      const [promised] = stdout.match(/^[0-9a-f-]{36}$/m) ?? copies;
      assert.deepEqual(copies, promised ? [promised] : []);
      if (promised) {
        stored.add(promised);
        const text = await scene.inside(receiver, `sandy-handoff read ${promised}`);
        assert.match(text, new RegExp(`body-of-letter-${n}\n`));
      }
      const waiting = all.filter(({ stored_at, reason }) => stored_at && reason === 'awaiting_approval');
      assert.deepEqual(new Set(waiting.map(({ id }) => id)), stored);
      await scene.expectPolicy(sender);
    },
  });
};

export const approve: Operation = async (scene) => {
  const { sender, receiver, listed } = await pair(scene);
  const unapproved = (await scene.inside(sender, send('never-approved'))).trim();
  return async (n) => {
    const id = (await scene.inside(sender, send(`letter-${n}`))).trim();
    await scene.sandy(receiver, ['--start']);
    await scene.inside(receiver, 'touch /tmp/first-launch');
    const view = async () => (await listed()).find((it) => it.id === id);
    return {
      cwd: receiver,
      args: ['--handoffs', '--approve', id],
      supervised: receiver,
      settled: () => until(() => scene.turnsWith(id)),
      async verify({ code }) {
        await scene.sandy(receiver, ['--start']);
        if (code !== 0) await scene.sandy(receiver, ['--handoffs', '--approve', id]);
        let last = await view();
        const hasEnded = async () => {
          last = await view();
          return last.notified_at || last.reason === 'notice_unknown';
        };
        await until(hasEnded, { timeoutMs: 90_000, describe: () => `a notice for ${JSON.stringify(last)}` });
        // The agent takes its turns in order, so any notice that it got is answered before this.
        await scene.expectAnswer(receiver, `question-${n}`);
        // An agent that the fault ended may have taken the notice, and not yet have called its model.
        const hasSurvived = (await scene.inside(receiver, 'ls /tmp')).includes('first-launch');
        assert.ok(scene.turnsWith(id) <= 1, 'The notice was doubled.');
        if (last.notified_at && hasSurvived) assert.equal(scene.turnsWith(id), 1, 'The notice was lost.');
        assert.equal(scene.turnsWith(unapproved), 0);
        assert.match(await scene.inside(receiver, `sandy-handoff read ${id}`), new RegExp(`body-of-letter-${n}\n`));
        await scene.expectPolicy(receiver);
        await scene.sandy(receiver, ['--stop']);
      },
    };
  };
};

export const reject: Operation = async (scene) => {
  const { sender, receiver, listed } = await pair(scene);
  const kept = (await scene.inside(sender, send('kept'))).trim();
  return async (n) => {
    const id = (await scene.inside(sender, send(`letter-${n}`))).trim();
    const args = ['--handoffs', '--reject', id];
    return {
      cwd: receiver,
      args,
      async verify({ code }) {
        if (code !== 0) await scene.sandy(receiver, args);
        const reasons = Object.fromEntries((await listed()).map((it) => [it.id, it.reason]));
        assert.deepEqual([reasons[kept], reasons[id]], ['awaiting_approval', 'rejected']);
        assert.equal(await scene.inside(receiver, 'ls ~/handoff/inbox | grep -v ^note_'), `${kept}\n`);
        await scene.expectPolicy(receiver);
      },
    };
  };
};

/** A script that sends with `sandy-peer`, and sends again under the same id when it does not know how that went. */
export const message: Operation = async (scene) => {
  const { receiver } = await pair(scene);
  const program = SANDY.map((it) => it.replace(/sandy\.cjs$/, 'sandy-peer.cjs'));
  const peer = (...args: string[]) => scene.w.run([...program, ...args]);
  return async (n) => {
    const file = scene.w.write(`message-${n}.txt`, `body-of-message-${n}\n`);
    await scene.onHost(receiver, `chmod 600 ${file}`);
    const what = ['--to', `sandy:${receiver}`, '--message-file', file];
    const id = (await peer('handoff', 'prepare', ...what)).stdout.trim();
    const args = ['send', ...what, '--correlation-id', id];
    return {
      cwd: receiver,
      program,
      args,
      async verify({ code }) {
        if (code !== 0) await peer(...args);
        const copies = await scene.inside(receiver, `grep -rlx body-of-message-${n} ~/handoff/inbox | wc -l`);
        assert.equal(copies, '1\n', (await peer('handoff', 'status', '--correlation-id', id, '--json')).stdout);
        await scene.expectPolicy(receiver);
      },
    };
  };
};
