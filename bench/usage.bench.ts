import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { NATIVE, on } from '../test/lab/engines.ts';
import { liveSandbox } from '../test/lab/live.ts';
import type { World } from '../test/lab/world.ts';
import { compare, type Measure, type Samples } from './measure.ts';

const PROVIDER = 'model.example.com';
/** About 100,000 tokens, as late in a session. */
const PROMPT_BYTES = 400_000;
const EVENTS = 200;
const CALLS = 5;
const METERED = '/v1/messages';
/** The broker passes this path with no meter on it. */
const FREE = '/v1/messages/count_tokens';

/** An event every millisecond, which is quicker than any model writes. */
async function stream(response: ServerResponse): Promise<void> {
  const send = (event: unknown) => response.write(`data: ${JSON.stringify(event)}\n\n`);
  send({ type: 'message_start', message: { model: 'bench', usage: { input_tokens: PROMPT_BYTES / 4 } } });
  for (let count = 0; count < EVENTS; count++) {
    send({ type: 'content_block_delta', delta: { type: 'text_delta', text: 'a few more words ' } });
    await sleep(1);
  }
  send({ type: 'message_delta', usage: { output_tokens: 4 * EVENTS } });
  response.end();
}

/** Runs inside. Prints the mean milliseconds until a reply's first event and until its end. */
const client = (path: string): string => `
  const content = 'const line = "of code";\\n'.repeat(${PROMPT_BYTES / 25});
  const body = Buffer.from(JSON.stringify({ model: 'bench', messages: [{ role: 'user', content }] }));
  const mean = { first: 0, whole: 0 };
  for (let call = 0; call <= ${CALLS}; call++) {
    const started = performance.now();
    const reply = await fetch(process.env.ANTHROPIC_BASE_URL + '${path}', { method: 'POST', body });
    if (!reply.ok) throw new Error(await reply.text());
    let first;
    for await (const _ of reply.body) first ??= performance.now() - started;
    // The first call loads Node's HTTP client.
    if (call === 0) continue;
    mean.first += first / ${CALLS};
    mean.whole += (performance.now() - started) / ${CALLS};
  }
  console.log(JSON.stringify(mean));`;

/** A request that is metered against one that is not, both through the broker. */
async function race(world: World, timing: 'first' | 'whole'): Promise<Samples> {
  await world.host(PROVIDER).serve((request, response) => request.resume().on('end', () => stream(response)));
  const env = { ANTHROPIC_BASE_URL: `https://${PROVIDER}`, SANDY_TOKEN_BUDGET: '1000000000' };
  const box = await liveSandbox(on(NATIVE, world), world.workspace('app'), { env });
  const sample = async (path: string): Promise<number> => {
    const { code, stdout, stderr } = await box.node(client(path));
    if (code !== 0) throw new Error(stderr);
    return JSON.parse(stdout)[timing];
  };
  return compare(
    9,
    () => sample(METERED),
    () => sample(FREE),
  );
}

export const measures: Measure[] = [
  {
    name: 'usage: first event of a metered reply',
    unit: 'ms',
    target: { of: 'added', atMost: 2 },
    run: (world) => race(world, 'first'),
  },
  {
    name: 'usage: the whole of a metered reply',
    unit: 'ms',
    target: { of: 'ratio', atMost: 1.05 },
    run: (world) => race(world, 'whole'),
  },
];
