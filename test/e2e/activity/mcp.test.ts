import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { SANDY } from '../../lab/world.ts';
import { obedient } from './kit.ts';

const quote = (text: string) => expect.stringMatching(new RegExp(`^<(UNTRUSTED-\\w{16}) .*>\n${text}\n</\\1>$`, 's'));

test('the official client runs a task, and can reach no further', async () => {
  const w = on(NATIVE, world({ env: { SANDY_EXTRA_ENV: 'DEPLOY_TOKEN', DEPLOY_TOKEN: 'dummy-deploy-token-123' } }));
  const [app, other] = ['app', 'other'].map((name) => w.workspace(name, { git: true }));
  const gate = { isOpen: false };
  await w.model(obedient(gate));
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const client = new Client({ name: 'outer', version: '1' });
  await client.connect(
    new StdioClientTransport({ command: SANDY[0], args: [SANDY[1], '--mcp', app], env: w.env, stderr: 'ignore' }),
  );
  w.defer(() => client.close());
  const call = async (name: string, input = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: input });
    const [first, ...rest] = content.map(({ text }) => text);
    return isError ? { failed: [first, ...rest].join('\n') } : [JSON.parse(first), ...rest];
  };
  const task = { task: 'fix' };

  expect((await client.listTools()).tools.map(({ name }) => name).join(' ')).toBe(
    'list_tasks start_task send wait read_log run_command read_diff stop_task',
  );
  expect(await call('start_task', { ...task, prompt: 'please hold Ready.;' })).toMatchObject([
    { started: true, sent: true },
  ]);
  expect(await call('wait', { ...task, timeout_seconds: 1 })).toEqual([{ activity: 'working' }]);
  expect(await call('send', { ...task, prompt: 'dropped', timeout_seconds: 1 })).toEqual({
    failed: expect.stringContaining('send it again'),
  });
  gate.isOpen = true;
  expect(await call('wait', task)).toEqual([{ activity: 'idle' }, quote('Ready.')]);
  expect(await call('send', { ...task, prompt: 'please run echo new >new.txt;' })).toEqual([
    { agent: 'claude', sent: true, activity: 'idle' },
    quote('Ran it.'),
  ]);
  expect(await call('run_command', { ...task, argv: ['sh', '-c', 'cat new.txt; echo $DEPLOY_TOKEN; exit 3'] })).toEqual(
    [{ status: 3 }, quote('new\n\\[redacted\\]')],
  );
  expect(await call('read_diff', task)).toEqual([
    { files: 1, commits: 0 },
    quote('added new.txt'),
    quote('diff .*\\+new'),
  ]);
  expect(
    await call('run_command', { ...task, argv: ['sh', '-c', 'seq 400000; sleep 60'], timeout_seconds: 2 }),
  ).toEqual([{ status: null, note: expect.stringContaining('time was up') }, quote('1\n2\n.*left out.*\n400000')]);
  const printing = async (length: number) =>
    (await call('run_command', { ...task, argv: ['printf', `%${length}s`] }))[1].includes('the middle is left out');
  expect([await printing(80_000), await printing(80_001)]).toEqual([false, true]);
  expect(await call('read_log', { ...task, entries: 2 })).toEqual([
    { entries: 2 },
    quote('tool: Bash: .*message: Ran it.'),
  ]);
  expect(await call('list_tasks')).toMatchObject([{ tasks: [{ workspace: app, task: 'fix', activity: 'idle' }] }]);

  const sandboxes = readdirSync(join(w.sandyHome, 'sandboxes'));
  for (const [name, input, cause] of [
    ['start_task', { ...task, workspace: other }, /workspace/],
    ['start_task', { ...task, settings: { SANDY_SSH: 'agent' } }, /settings/],
    ['start_task', { task: '../x' }, /cannot be named/],
    ['run_command', { argv: ['touch', 'direct'] }, /task/],
    ['run_command', { task: 'typo', argv: ['true'] }, /no task named typo/],
  ])
    expect(await call(name, input)).toEqual({ failed: expect.stringMatching(cause) });
  expect([readdirSync(app), readdirSync(join(w.sandyHome, 'sandboxes'))]).toEqual([['.git'], sandboxes]);
  expect(await call('stop_task', task)).toEqual([{ stopped: true }]);
  expect(await call('run_command', { ...task, argv: ['ls'] })).toEqual([{ status: 0 }, quote('new.txt')]);
  await call('run_command', { ...task, argv: ['sh', '-c', 'echo $DEPLOY_TOKEN >new.txt'] });
  expect((await call('read_diff', task)).at(-1)).toEqual(quote('diff .*\\+\\[redacted\\]'));
  expect(await w.sandy(['--mcp'])).toMatchObject({ code: 1, stderr: expect.stringContaining('sandy --mcp .') });
});

test('a real Claude Code on the host hands work to one in a task', async () => {
  const w = on(NATIVE, world());
  const app = w.workspace('app', { git: true });
  await w.model((turn) => {
    if (turn.input.includes('"started":true'))
      return { tool: 'mcp__sandy__send', input: { task: 'fix', prompt: 'please say From inside.;' } };
    if (turn.afterTool) return { text: turn.input };
    return turn.input.includes('delegate-this')
      ? { tool: 'mcp__sandy__start_task', input: { task: 'fix' } }
      : obedient()(turn);
  });
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const installs = join(w.sandyHome, 'agents');
  const claude = readdirSync(installs)
    .map((name) => join(installs, name, 'bin/claude'))
    .find(existsSync);
  const servers = JSON.stringify({ mcpServers: { sandy: { command: SANDY[0], args: [SANDY[1], '--mcp', app] } } });
  const result = await w.run([claude, `--mcp-config=${servers}`, '--allowedTools=mcp__sandy', '-p', 'delegate-this'], {
    cwd: app,
  });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringMatching(/UNTRUSTED.*From inside\./s) });
});
