// What a script can rely on, with Claude Code standing in for all agents.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { DOCKER, leftovers, NATIVE, on, PODMAN, until, world } from '../../lab/index.ts';
import { MODELS } from '../agents/kit.ts';
import { Sandy } from '../api/kit.ts';
import { killSupervisor } from '../workspace/kit.ts';
import { background, jsonLines, obedient } from './kit.ts';

const files = (cwd: string) => readdirSync(cwd).filter((name) => name !== '.git');

test.each([DOCKER, PODMAN])('a task is driven and followed on $name, also by a new supervisor', async (setup) => {
  const w = on(setup, world());
  const cwd = w.workspace('app', { git: true });
  await w.model(obedient());
  const box = await background(w, cwd, '--task', 'fix');
  const sent = await w.sandy(['--send', '-', '--wait', '--json', '--workspace', cwd, '--task', 'fix'], {
    input: 'please say One.;\n',
  });
  expect(JSON.parse(sent.stdout)).toEqual({ schema: 1, agent: 'claude', sent: true, activity: 'idle', answer: 'One.' });
  expect((await w.sandy(['--list'])).stdout).toMatch(/ACTIVITY +TASK\n.* idle +fix\n/);

  await killSupervisor(w, cwd, 'fix');
  expect(await box.sandy('--wait')).toMatchObject({ code: 0, stdout: 'idle\n' });
  const following = w.spawn(['--task', 'fix', '--logs', '--follow'], { cwd });
  await following.waitFor(/claude said +One\./);
  expect(await box.sandy('--wait', '--send', '- please say Two.;')).toMatchObject({ code: 0, stdout: 'Two.\n' });
  await following.waitFor(/said +Two\./);
  await box.sandy('--stop');
  expect((await following.done).code).toBe(0);
  expect(await box.sandy('--send', 'late')).toMatchObject({
    code: 4,
    stderr: expect.stringContaining('--task fix --start'),
  });
});

test("turns are undone one by one under a live agent, and the user's edits between them stay", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', { git: true });
  const gate = { isOpen: false };
  await w.model(obedient(gate));
  const box = await background(w, cwd);
  const { agents, checkpoints } = new Sandy({ env: w.env });
  for (const name of ['one', 'two', 'three']) {
    expect(await agents.send({ workspace: cwd, text: `please run touch ${name};`, wait: true })).toMatchObject({
      answer: 'Ran it.',
    });
    w.write(join(cwd, `mine-after-${name}`), '');
  }
  await box.sandy('--send', 'please hold Held.;');
  expect(await box.sandy('--undo', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('until it is idle'),
  });
  gate.isOpen = true;
  expect(await agents.wait({ workspace: cwd })).toEqual({
    activity: 'idle',
    agents: [{ agent: 'claude', activity: 'idle' }],
  });

  const mine = ['mine-after-one', 'mine-after-three', 'mine-after-two'];
  expect((await box.sandy('--diff', '--turn', '--stat')).stdout).toMatch(/^A .* three\n1 file/);
  expect((await box.sandy('--undo', '--yes')).code).toBe(0);
  expect(files(cwd)).toEqual([...mine, 'one', 'two']);
  await checkpoints.undo({ workspace: cwd, turn: true });
  expect((await box.sandy('--exec', 'ls', 'one', 'two')).stdout).toBe('one\n');
  await box.sandy('--undo', '--yes');
  expect(files(cwd)).toEqual([...mine, 'one', 'two']);
  await box.sandy('--stop');
  await box.sandy('--undo', '--turn', '--yes');
  expect(files(cwd)).toEqual([...mine, 'one']);
});

test("the user is told of a question and of a finished turn, and the user's hooks keep working", async () => {
  const w = on(NATIVE, world({ env: { SANDY_SKIP_PERMISSIONS: '0' } }));
  const cwd = w.workspace('app');
  const told = w.write('told', '');
  w.env.PATH = `${join(w.write('bin/notify-send', `#!/bin/sh\necho "$*" >>${told}\n`, 0o755), '..')}:${w.env.PATH}`;
  w.write(
    '.claude/settings.json',
    JSON.stringify({ hooks: { Stop: [{ hooks: [{ type: 'command', command: 'touch hooked' }] }] } }),
  );
  await w.model(obedient());
  const box = await background(w, cwd);
  await box.sandy('--send', 'please say Awaited.;', '--wait');
  await box.sandy('--send', 'please run rm -rf old && touch made;');
  await until(() => readFileSync(told, 'utf8'));
  await until(async () => (await box.tmux('send-keys', 'Enter')) || existsSync(join(cwd, 'made')));
  await until(() => readFileSync(told, 'utf8').includes('finished'));
  await box.sandy('--stop');
  expect(readFileSync(told, 'utf8').replaceAll('--app-name=sandy -- ', '')).toBe(
    'sandy: app Claude Code needs you.\nsandy: app Claude Code has finished.\n',
  );
  expect(existsSync(join(cwd, 'hooked'))).toBe(true);

  w.env.SANDY_NOTIFY_COMMAND = `echo "$NOTIFY_EVENT $NOTIFY_AGENT $NOTIFY_WORKSPACE" >${told}`;
  await box.sandy('--start');
  await box.sandy('--send', 'please say Unawaited.;');
  await until(() => readFileSync(told, 'utf8') === `finished claude ${cwd}\n`);
});

test('a failed turn is an error, and an exited agent is gone', async () => {
  const w = on(NATIVE, world({ env: { SANDY_TOKEN_BUDGET: '1' } }));
  await w.model(obedient());
  const box = await background(w, w.workspace('app'));
  await box.sandy('--send', 'please say Spends it.;', '--wait');
  expect(await box.sandy('--send', 'please say Refused.;', '--wait')).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/turn failed.*budget/s),
  });
  expect(await box.sandy('--send', 'x', '--agent', 'codex')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('It has claude'),
  });
  await box.sandy('--exec', 'pkill', '-9', '-x', 'claude');
  await until(async () => (await box.sandy('--wait')).code === 4);
  expect(await box.sandy('--send', 'x')).toMatchObject({ code: 4, stderr: expect.stringContaining('has exited') });
});

test('--timeout ends a headless run or a command with 124, and leaves nothing', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const gate = { isOpen: false };
  w.defer(() => Object.assign(gate, { isOpen: true }));
  await w.model(obedient(gate));
  const late = { code: 124, stderr: expect.stringContaining('The time was up after 2 s') };
  expect(await w.sandy(['-p', 'please hold Never.;', '--timeout', '2'], { cwd })).toMatchObject(late);
  expect(
    await w.sandy(['--timeout=2', '--exec', 'sh', '-c', 'trap "exit 0" TERM; sleep 60 & wait'], { cwd }),
  ).toMatchObject(late);
  expect(await w.sandy(['--timeout', '60', '--exec', 'sh', '-c', 'exit 7'], { cwd })).toMatchObject({ code: 7 });
  expect(await w.sandy(['--timeout', '60'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Add -p'),
  });
  expect(await leftovers(w)).toEqual([]);
});

test("an agent's own headless subcommands need no terminal", async () => {
  const w = on(NATIVE, world({ env: MODELS }));
  const cwd = w.workspace('app');
  await w.model(obedient());
  const sandy = (agent: string, ...args: string[]) => w.sandy(['--agent', agent, ...args], { cwd });
  const json = await sandy('codex', 'exec', '--json', '--skip-git-repo-check', 'please run touch made;');
  expect([json.code, jsonLines(json.stdout).at(-1).type, files(cwd)]).toEqual([0, 'turn.completed', ['made']]);
  expect(await sandy('codex', 'exec', 'resume', '--last', 'please say Again.;')).toMatchObject({
    code: 0,
    stdout: 'Again.\n',
  });
  expect(await sandy('opencode', 'run', 'please say Run.;')).toMatchObject({ code: 0, stdout: 'Run.\n' });
  expect(await sandy('claude', 'mcp', 'list')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('No MCP servers'),
  });
  expect(await sandy('claude', 'exec')).toMatchObject({ code: 1, stderr: expect.stringContaining('needs a terminal') });
});

test('--wait covers the turn of a prompt that was given to --start', async () => {
  const w = on(DOCKER, world());
  const cwd = w.workspace('app', { git: true });
  await w.model(obedient());
  await w.sandy(['--start', 'please run touch made;'], { cwd });
  expect(await w.sandy(['--wait'], { cwd })).toMatchObject({ code: 0, stdout: 'idle\n' });
  expect(files(cwd)).toContain('made');

  const following = w.spawn(['--events'], { cwd });
  await following.waitFor(/turn-ended/);
  await w.sandy(['--stop'], { cwd });
  const activities = jsonLines((await following.done).stdout).flatMap((event) => event.activity ?? []);
  expect(activities.slice(activities.indexOf('idle'))).toEqual(['idle', 'exited']);
});
