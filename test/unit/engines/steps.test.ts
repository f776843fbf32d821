import { getEventListeners, once } from 'node:events';
import { expect, test } from 'vitest';
import { runSteps, type Step } from '../../../src/engines/steps.ts';
import { Log, type LogEntry } from '../../../src/host/log.ts';
import { deferred } from '../../../src/shared/waiting.ts';

function recorder(verbosity = 0) {
  const entries: LogEntry[] = [];
  const log = Object.assign(new Log((entry) => entries.push(entry)), { verbosity });
  return {
    log,
    states: () => entries.flatMap(({ step }) => (step ? `${step.number} ${step.state}` : [])),
    texts: (level: LogEntry['level']) => entries.filter((entry) => entry.level === level).map(({ text }) => text),
  };
}

function printing(chunks: string[], error?: Error): Step {
  return {
    title: 'Printing',
    async run({ output }) {
      for (const chunk of chunks) output(chunk);
      if (error) throw error;
    },
  };
}

const endless = (): Step => ({
  title: 'Waiting',
  async run({ output, signal }) {
    output('unrelated\n');
    await once(signal, 'abort');
    throw new Error('killed');
  },
});

test('steps run side by side, and each waits only for those that it names', async () => {
  const { log, states, texts } = recorder();
  const { signal } = new AbortController();
  const third = deferred<void>();
  const slow: Step = { title: 'Pulling', run: () => third.promise };
  const quick = printing([]);
  const steps = [slow, quick, { title: 'Third', after: [quick], run: async () => third.resolve() }];
  await runSteps(log, [...steps, { ...printing([]), after: steps }], signal);
  expect(states().slice(0, 4)).toEqual(['1 started', '2 started', '2 done', '3 started']);
  expect(states().slice(6)).toEqual(['4 started', '4 done']);
  expect([texts('info')[0], texts('info').at(-1)]).toEqual([
    '[1/4] Pulling…',
    expect.stringMatching(/^\[4\/4\] Done in \d+ s\.$/),
  ]);
  expect(getEventListeners(signal, 'abort')).toEqual([]);
});

test("a failure cancels the other steps, and only the end of the failed one's output is shown", async () => {
  const { log, states, texts } = recorder();
  const error = new Error('no such package');
  const failing = printing([`${'noise\n'.repeat(500)}\x1b[91mE: no su`, 'ch package\x07\x1b[0m'], error);
  await expect(runSteps(log, [endless(), failing, { ...printing([]), after: [failing] }])).rejects.toBe(error);
  expect(states()).toEqual(['1 started', '2 started', '2 failed', '1 cancelled']);
  expect(texts('output')).toEqual([`${'noise\n'.repeat(39)}E: no such package\\u0007\n`]);
});

test('an interruption is thrown, and shows no output', async () => {
  const { log, states, texts } = recorder();
  const controller = new AbortController();
  const interrupting: Step = { title: 'Interrupting', run: async () => controller.abort('SIGINT') };
  await expect(runSteps(log, [endless(), interrupting], controller.signal)).rejects.toBe('SIGINT');
  expect([states().at(-1), texts('output')]).toEqual(['1 cancelled', []]);
});

test("of a step that succeeds, only the recipe's warnings are shown", async () => {
  const { log, texts } = recorder();
  const lines = ['Step 2/3 : RUN gh || echo "sandy: quoted"\n', 'sandy: no gh.\n', '#7 1.23 sandy: no clippy.\n'];
  await runSteps(log, [printing(lines)]);
  expect([texts('warning'), texts('output')]).toEqual([['no gh.', 'no clippy.'], []]);
});

test('with -v all output is passed on, once', async () => {
  const { log, texts } = recorder(1);
  await expect(runSteps(log, [printing(['one\n', 'two\n'], new Error('failed'))])).rejects.toThrow('failed');
  expect(texts('output')).toEqual(['one\n', 'two\n']);
});
