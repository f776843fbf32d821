import { about, PEER, peer, recordingInbox } from '../test/e2e/peer/kit.ts';
import { fillLedger } from '../test/lab/fill-ledger.ts';
import { createWorld, type World } from '../test/lab/world.ts';
import { compare, type Measure, timed } from './measure.ts';

const ROUNDS = 21;
const MESSAGE = ['--to', 'worker', '-m', 'hello'];

/** A ledger that reaches `size` with the benchmark's last intent. */
async function ledgerOf(w: World, size: number) {
  await recordingInbox(w, 'worker');
  await peer(w, ['handoff', 'init']);
  const newId = async () => (await peer(w, ['handoff', 'prepare', ...MESSAGE])).handoff.correlationId;
  const first = await newId();
  fillLedger(w, first, size - ROUNDS - 2);
  await w.run(['sync']);
  const time = (args: string[]) => timed(() => w.run([...PEER, ...args]));
  return {
    prepare: () => time(['handoff', 'prepare', ...MESSAGE]),
    send: async () => time(['send', ...MESSAGE, '--correlation-id', await newId()]),
    status: () => time(about('status', first)),
  };
}

export const measures: Measure[] = [
  ...(['prepare', 'send', 'status'] as const).map(
    (command): Measure => ({
      name: `ledger: ${command} at 10,000 intents, to at 100`,
      unit: 'ms',
      target: { of: 'ratio', atMost: 1.2 },
      async run(w) {
        const small = createWorld();
        w.defer(small.close);
        return compare(ROUNDS, (await ledgerOf(w, 10_000))[command], (await ledgerOf(small, 100))[command]);
      },
    }),
  ),
  {
    name: 'ledger: status, to node -e 0',
    unit: 'ms',
    target: { of: 'ratio', atMost: 2 },
    run: async (w) =>
      compare(ROUNDS, (await ledgerOf(w, 10_000)).status, () => timed(() => w.run([process.execPath, '-e', '0']))),
  },
];
