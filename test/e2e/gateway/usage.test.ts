import { expect, test } from 'vitest';
import { liveSandbox, NATIVE, on, runThenReport, world } from '../../lab/index.ts';
import { AGENTS, MODELS } from '../agents/kit.ts';
import { library } from '../api/kit.ts';

const ASK = `curl -s "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model":"small","messages":[]}'`;

test.for(AGENTS)('$name is metered, and at the cap shows the refusal and stops', async ({ name }) => {
  // The scripted model counts two tokens a request. An agent's requests for a title or a route come first.
  const w = on(NATIVE, world({ env: { ...MODELS, SANDY_AGENT: name, SANDY_TOKEN_BUDGET: '6' } }));
  let turn = 0;
  const model = await w.model(() => ({ shell: `echo ${turn++}` }));
  const { code, stdout, stderr } = await w.sandy(['-p', 'go'], { cwd: w.workspace('app', { git: true }) });
  expect(stdout + stderr).toContain('sandy refused this request: the run has used its token budget (6 of 6)');
  expect(stderr).toContain('Warning: The run has used its token budget');
  expect(stderr).toContain('sandy has just refused a model request');
  expect(code).not.toBe(0);
  expect(model.requests.filter(({ method }) => method === 'POST')).toHaveLength(3);

  const [usage] = JSON.parse((await w.sandy(['--usage', '--json'])).stdout).sandboxes;
  expect(usage).toMatchObject({ live: false, total_tokens: 6, agents: [{ agent: name, metered: true }] });
  expect(usage.agents[0].models.filter((row) => row.estimated_requests > 0 || row.model === '(unknown)')).toEqual([]);
});

test('the operator sees the figures live and after the run, learns what is not metered, and raises the cap', async () => {
  const w = on(
    NATIVE,
    world({ env: { SANDY_AGENT: 'claude,gemini', GEMINI_API_KEY: undefined, SANDY_TOKEN_BUDGET: '2' } }),
  );
  await w.model(runThenReport('true'));
  const box = await liveSandbox(w, w.workspace('app'));
  expect((await box.sh(`${ASK}; ${ASK}`)).stdout).toMatch(/Scripted.*sandy refused/);
  expect((await box.sandy('--usage')).stdout).toMatch(
    /app \(live since .*\): 2 of 2 tokens\n.*\n {2}claude +small +1 +1 +0 +0 +1 +2\n {2}gemini +not metered\n$/,
  );

  expect(await box.sandy('--token-budget', '1e6')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not a number'),
  });
  expect((await box.sh(ASK)).stdout).toContain('sandy refused');
  expect(await box.sandy('--token-budget', '1000')).toMatchObject({ code: 0 });
  expect((await box.sh(ASK)).stdout).toContain('Scripted');

  expect((await box.sh('true')).stderr).toContain('SANDY_TOKEN_BUDGET had no effect. Use sandy --token-budget 2.');

  expect((await box.end()).stderr.match(/\w+ is not metered/g)).toEqual(['gemini is not metered']);
  await w.sandy(['--exec', 'true'], { cwd: w.workspace('app'), env: { SANDY_TOKEN_BUDGET: undefined } });
  expect((await box.sandy('--usage', '--workspace', '.')).stdout).toMatch(/last run .*: 4 of 1,000 tokens/);
  expect(await box.sandy('--token-budget', '5')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('SANDY_TOKEN_BUDGET'),
  });
});

test('the library gets the event, raises the cap and reads the figures', async () => {
  const w = on(NATIVE, world());
  await w.model(runThenReport('true'));
  const { sandy, open } = library(w);
  const box = await open({ workspace: w.workspace('app'), settings: { SANDY_TOKEN_BUDGET: 1 } });
  await box.exec(['sh', '-c', ASK]);
  for await (const event of box.events()) if (event.type === 'budget-exhausted') break;
  await expect(box.setTokenBudget(0)).rejects.toMatchObject({ code: 'invalid_argument' });
  await box.setTokenBudget(10);
  await box.exec(['sh', '-c', ASK]);
  expect(await box.usage()).toMatchObject({ sandbox: box.id, live: true, token_budget: 10, total_tokens: 4 });
  await box.close();
  expect(await sandy.usage()).toMatchObject([{ workspace: box.workspace, live: false, total_tokens: 4 }]);
});
