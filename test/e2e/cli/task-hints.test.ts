// A hint that left out `--task` would act on the workspace's own sandbox, which may be running too.
import { beforeAll, expect, test } from 'vitest';
import { runThenReport, sharedWorld } from '../../lab/index.ts';

const w = sharedWorld({ env: { SANDY_EGRESS_STRICT: '1' } });
let cwd: string;

async function inTask(args: string[], env = {}): Promise<string> {
  const { stdout, stderr } = await w.sandy(['--task', 'docs', ...args], { cwd, env });
  return stdout + stderr;
}

beforeAll(async () => {
  cwd = w.workspace('app', { git: true });
  await w.model(runThenReport('true'));
  await w.host('hinted.example.com').serve((_, response) => response.end('reached'));
  w.defer(() => inTask(['--stop']));
  await inTask(['--start']);
});

test.each([
  [['--start', 'More'], 'after sandy --task docs --attach, or end the sandbox first with sandy --task docs --stop'],
  [['--start', '--new'], 'End it first with sandy --task docs --stop'],
  [['--exec', 'curl', '-sS', 'http://localhost:5999'], 'sandy --task docs --allow localhost:5999'],
  [['--exec', 'xdg-open', 'https://a.example/?redirect_uri=http://localhost:1455'], 'sandy --task docs --publish 1455'],
  [['--exec', 'sandy-handoff', 'targets'], 'sandy --task docs --pair DIR'],
  [['--undo', '--from', 'last'], 'sandy --task docs --checkpoints'],
  [['--dry-run'], 'sandy --task docs --print-plan'],
  [['--print-plan'], 'ask the operator to run `sandy --task docs --allow HOST`'],
])('%j names the task', async (args, hint) => {
  expect(await inTask(args)).toContain(hint);
});

test('the hints about a token budget name the task', async () => {
  const env = { SANDY_TOKEN_BUDGET: '1' };
  const { stdout, stderr } = await w.sandy(['--task', 'capped', '-p', 'go'], { cwd, env });

  expect(stdout).toContain('sandy --task capped --token-budget TOKENS');
  expect(stderr).toContain('sandy --task capped --token-budget TOKENS');
  expect(await inTask(['--exec', 'true'], env)).toContain('sandy --task docs --token-budget 1');
});

// Last, since a command that fails just after a refusal names that refusal.
test("a refusal's hint opens the host for the task", async () => {
  const visit = () => inTask(['--exec', 'curl', '-s', 'http://hinted.example.com']);
  const hint = /run: sandy (.*)/.exec(await visit())?.[1] ?? '';

  expect(hint).toBe('--task docs --allow hinted.example.com');
  expect((await w.sandy(hint.split(' '), { cwd })).code).toBe(0);
  expect(await visit()).toBe('reached');
});
