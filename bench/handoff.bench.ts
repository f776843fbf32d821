import { existsSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { GuestMailbox } from '../src/guest/handoff/mailbox.ts';
import { formatLetter } from '../src/handoff/format/letter.ts';
import { mailboxFolder } from '../src/store/handoff-layout.ts';
import { identifySandbox } from '../src/store/identity.ts';
import { until } from '../test/lab/until.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure } from './measure.ts';

const POLL_MS = 1000;

export const measures: Measure[] = [
  {
    name: 'handoff: outbox to inbox, against a bare 1 s poll',
    unit: 'ms',
    target: { of: 'value', atMost: 50 },
    async run(world) {
      const { b, send } = await pair(world);
      const inbox = join(mailboxFolder(world.sandyHome, identifySandbox(b).id), 'inbox');
      const relayed = async (): Promise<number> => {
        const watcher = watch(inbox);
        const arrived = new Promise<number>((resolve) => watcher.once('change', () => resolve(performance.now())));
        const started = performance.now();
        await send();
        const elapsed = (await arrived) - started;
        watcher.close();
        return elapsed;
      };
      return compare(15, relayed, () => polled(world));
    },
  },
  {
    name: "handoff: --approve to Claude's request, against a bare 1 s poll",
    unit: 'ms',
    target: { of: 'value', atMost: 500 },
    async run(world) {
      let askedAt = 0;
      const model = await world.model(() => {
        askedAt = performance.now();
        return { text: `Turn ${model.turns.length} ended.` };
      });
      const { b, send } = await pair(world);
      const claude = world.terminal([], { cwd: b });
      await claude.waitFor(/bypass permissions on/, 60_000);
      const approved = async (): Promise<number> => {
        const id = await send();
        const started = performance.now();
        await world.sandy(['--handoffs', '--approve', id]);
        await until(() => askedAt > started);
        await claude.waitFor(new RegExp(`Turn ${model.turns.length} ended`));
        return askedAt - started;
      };
      return compare(11, approved, () => polled(world));
    },
  },
];

/** A live sender. Mail enters its outbox from the host's side of the mount, so that one clock times both ends. */
async function pair(world: World): Promise<{ b: string; send(): Promise<string> }> {
  const [a, b] = [world.workspace('a'), world.workspace('b')];
  Object.assign(world.env, {
    SANDY_HANDOFF_PEERS: `${a},${b}`,
    SANDY_HANDOFF_INTERVAL: '0',
    SANDY_HANDOFF_QUOTA: '100',
  });
  await world.sandy(['--exec', 'true'], { cwd: b });
  await world.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd: a }).waitFor(/^up/);
  const mailbox = GuestMailbox.open({ SANDY_HANDOFF_HOME: mailboxFolder(world.sandyHome, identifySandbox(a).id) });
  const heading = { kind: 'handoff', topic: 'bench', to: b, inReplyTo: null, action: null, expiresAt: null } as const;
  const send = async (): Promise<string> => {
    const letter = formatLetter({ ...heading, body: `${performance.now()}\n`.repeat(200) });
    return (await mailbox.post('send', 'handoff_bench.md', Buffer.from(letter))).id;
  };
  return { b, send };
}

/** How long a relay that looks once a second takes just to see a file that came at a random moment. */
async function polled(world: World): Promise<number> {
  const nextLook = sleep(POLL_MS);
  await sleep(Math.random() * POLL_MS);
  const started = performance.now();
  const file = world.write('polled', '');
  await nextLook;
  return existsSync(file) ? performance.now() - started : Number.NaN;
}
