import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { GuestMailbox } from '../src/guest/handoff/mailbox.ts';
import { formatLetter } from '../src/handoff/format/letter.ts';
import { namesIn } from '../src/shared/files.ts';
import { mailboxFolder } from '../src/store/handoff-layout.ts';
import { identifySandbox } from '../src/store/identity.ts';
import { NATIVE, on } from '../test/lab/engines.ts';
import { until } from '../test/lab/until.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure } from './measure.ts';

const POLL_MS = 1000;
const IDLE_SECONDS = 30;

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
  {
    name: 'handoff: a send with 2,000 letters waiting, to with 10',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.2 },
    async run(world) {
      const [many, few] = [await backlog(world, 2000), await backlog(world, 10)];
      return compare(41, many.timeSend, few.timeSend);
    },
  },
  {
    name: "handoff: an idle receiver's supervisor with 2,000 letters waiting, to with 10",
    unit: '% of a core',
    target: { of: 'ratio', atMost: 1.2 },
    async run(world) {
      const both = [await backlog(world, 2000), await backlog(world, 10)];
      await sleep(30_000);
      const rounds = [];
      for (let round = 0; round < 3; round++) rounds.push(await Promise.all(both.map(({ idleShare }) => idleShare())));
      return { sandy: rounds.map(([many = 0]) => many), baseline: rounds.map(([, few = 0]) => few) };
    },
  },
];

/** A live sender and a live receiver, with this many letters that wait for approval. */
async function backlog(world: World, count: number) {
  const { a, b, send } = await pair(on(NATIVE, world), `-${count}`);
  const receiver = world.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd: b });
  await receiver.waitFor(/^up/);
  for (let sent = 0; sent < count; sent += 10) await Promise.all(Array.from({ length: 10 }, send));
  const spentNs = (): number =>
    namesIn(`/proc/${receiver.child.pid}/task`).reduce(
      (sum, thread) =>
        sum + Number.parseInt(readFileSync(`/proc/${receiver.child.pid}/task/${thread}/schedstat`, 'utf8'), 10),
      0,
    );
  const results = join(mailboxFolder(world.sandyHome, identifySandbox(a).id), 'status/results');
  return {
    /** Until the host has written its result. The helper's own poll would round that up. */
    async timeSend(): Promise<number> {
      await sleep(300);
      const watcher = watch(results);
      const answered = new Promise<number>((resolve) => watcher.once('change', () => resolve(performance.now())));
      const started = performance.now();
      await send();
      const elapsed = (await answered) - started;
      watcher.close();
      return elapsed;
    },
    async idleShare(): Promise<number> {
      const before = spentNs();
      await sleep(IDLE_SECONDS * 1000);
      return (spentNs() - before) / 1e7 / IDLE_SECONDS;
    },
  };
}

/** A live sender. Mail enters its outbox from the host's side of the mount, so that one clock times both ends. */
async function pair(world: World, suffix = ''): Promise<{ a: string; b: string; send(): Promise<string> }> {
  const [a, b] = [world.workspace(`a${suffix}`), world.workspace(`b${suffix}`)];
  Object.assign(world.env, {
    SANDY_HANDOFF_PEERS: `${a},${b}`,
    SANDY_HANDOFF_INTERVAL: '0',
    SANDY_HANDOFF_QUOTA: '10000',
  });
  await world.sandy(['--exec', 'true'], { cwd: b });
  await world.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd: a }).waitFor(/^up/);
  const mailbox = GuestMailbox.open({ SANDY_HANDOFF_HOME: mailboxFolder(world.sandyHome, identifySandbox(a).id) });
  const heading = { kind: 'handoff', topic: 'bench', to: b, inReplyTo: null, action: null, expiresAt: null } as const;
  const send = async (): Promise<string> => {
    const letter = formatLetter({ ...heading, body: `${randomUUID()}\n`.repeat(100) });
    return (await mailbox.post('send', 'handoff_bench.md', Buffer.from(letter))).id;
  };
  return { a, b, send };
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
