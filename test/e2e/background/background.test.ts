import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import {
  DOCKER,
  ENGINES,
  leftovers,
  NATIVE,
  on,
  PODMAN,
  runThenReport,
  type Setup,
  type Terminal,
  until,
  type World,
  world,
} from '../../lab/index.ts';

function project(setup: Setup) {
  const w = on(setup, world());
  const cwd = w.workspace('app');
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  return { w, cwd, sandy: (...args: string[]) => w.sandy(args, { cwd }) };
}

function supervisorPid(w: World, cwd: string) {
  return Number(readFileSync(join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock/pid`), 'utf8'));
}

async function killSupervisor(w: World, cwd: string) {
  const pid = supervisorPid(w, cwd);
  process.kill(pid, 'SIGKILL');
  await until(() => !existsSync(`/proc/${pid}/fd/0`));
}

async function say(terminal: Terminal, text: string) {
  await terminal.waitFor(/bypass permissions on/);
  terminal.type(text);
  await terminal.waitFor(new RegExp(text));
  terminal.press('Enter');
}

const AGENT = ['--exec', 'sh', '-c', 'tr "\\0" " " </proc/$(pgrep -ox claude)/cmdline'];

test.each(ENGINES)('start, attach, detach and stop on $name', async (setup) => {
  const { w, cwd, sandy } = project(setup);
  await w.model(() => ({ text: 'An answer' }));
  expect([(await sandy('--attach')).code, (await sandy('--stop')).code]).toEqual([4, 4]);
  expect(await sandy('--start')).toMatchObject({ code: 0, stdout: '' });
  const pid = supervisorPid(w, cwd);
  expect((await sandy('--start')).code).toBe(0);
  expect(supervisorPid(w, cwd)).toBe(pid);
  expect(await sandy('-p', 'hi')).toMatchObject({ code: 1, stderr: expect.stringContaining('sandy --attach') });
  expect((await sandy('--list')).stdout).toMatch(
    new RegExp(`^~/app +claude +${setup.engine} +background +\\d+s +\\d+ [KM]B +- +(starting|working|idle)$`, 'm'),
  );

  const first = w.terminal(['--attach'], { cwd });
  await say(first, 'hello');
  await first.waitFor(/An answer[\s\S]*daemon/);
  const second = w.terminal(['--attach'], { cwd });
  expect(await first.exited()).toBe(3);
  await second.waitFor(/An answer/);
  second.press('C-b', 'd');
  expect(await second.exited()).toBe(3);

  expect((await sandy('--stop')).code).toBe(0);
  expect(await leftovers(w)).toEqual([]);
});

test('attach gives 0 when the agent ends, and the sandbox goes with it', async () => {
  const { w, cwd, sandy } = project(NATIVE);
  await sandy('--start');
  const terminal = w.terminal(['--attach'], { cwd });
  await say(terminal, '/exit');
  expect(await terminal.exited()).toBe(0);
  expect(await leftovers(w)).toEqual([]);
});

test('a prompt runs once, or is said not to have run, and a stray word stops nothing', async () => {
  const { w, cwd, sandy } = project(NATIVE);
  const model = await w.model(() => ({ text: 'Done with it' }));
  await sandy('--start', '--verbose', 'first task', '--name', 'kept');
  await model.waitForTurn(/first task/);
  expect(await sandy('--start', 'second task')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("was not run: 'second task'"),
  });
  expect(await sandy('--stop', '../other')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('sandy --stop --workspace ../other'),
  });
  await killSupervisor(w, cwd);

  expect((await sandy('--start')).stderr).toContain('is not run again');
  expect((await sandy(...AGENT)).stdout).toMatch(/ --verbose --name kept $/);
  expect(model.heard('second task')).toBe(false);
});

test('in mid-turn Ctrl-Z suspends nothing, a detach asks first, and no goes back to the agent', async () => {
  const { w, cwd } = project(NATIVE);
  await w.model(
    runThenReport('touch began; for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done; echo $((6 * 7))th'),
  );
  const terminal = w.terminal([], { cwd });
  await say(terminal, 'work');
  await until(() => existsSync(join(cwd, 'began')));
  for (const keys of [['C-z'], ['C-b', 'C-z']]) {
    terminal.press(...keys);
    await terminal.waitFor(/cannot be suspended/);
    await terminal.waitFor(/1 client/);
  }
  terminal.press('C-b', 'd');
  await terminal.waitFor(/A turn of claude is not finished[\s\S]*\[y\/N\]/);
  terminal.press('Enter');
  w.write('app/go', '');
  await terminal.waitFor(/42th[\s\S]*for \d+s/);
  terminal.press('C-b', 'd');
  await terminal.waitFor(/Detaching has ended the sandbox/);
  expect([await terminal.exited(), await leftovers(w)]).toEqual([0, []]);
});

describe('--start fails quickly, and leaves nothing,', () => {
  test('showing the pane of an agent that crashes', async () => {
    const { w, sandy } = project(NATIVE);
    expect(await sandy('--start', '--no-such-flag')).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("| error: unknown option '--no-such-flag'"),
    });
    expect(await leftovers(w)).toEqual([]);
  });

  test('showing a dialog', async () => {
    const { w, sandy } = project(NATIVE);
    w.write('app/.claude/settings.json', '{ "permissions": ');
    const { code, stderr } = await sandy('--start');
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/claude is waiting at a dialog\. Its pane shows:\n +\| /),
    ]);
    expect(await leftovers(w)).toEqual([]);
  });

  test('over a foreground session, which --stop does not touch either', async () => {
    const { w, cwd, sandy } = project(NATIVE);
    const owner = w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd });
    await owner.waitFor(/up/);
    expect(await sandy('--start')).toMatchObject({ code: 1, stderr: expect.stringContaining(`pid ${owner.pid}`) });
    expect([
      (await sandy('--stop')).code,
      (await sandy('--attach')).code,
      (await sandy('--start', '-p', 'x')).code,
    ]).toEqual([4, 4, 1]);
    owner.child.stdin.end();
    expect((await owner.done).code).toBe(0);
  });
});

test.each([DOCKER, { ...PODMAN, link: 'stdio' as const }])(
  'on $name the agent outlives its supervisor with no network, and gets a new one',
  async (setup) => {
    const { w, cwd, sandy } = project(setup);
    const container = `sandy-${identifySandbox(cwd).id}`;
    await w.model(() => ({ text: 'Traffic flows' }));
    await w.host('site.example.com').serve((_, response) => response.end('reached'));
    await w.sandy(['--start'], { cwd, env: { SANDY_EGRESS_STRICT: '1', SANDY_ALLOW_HOSTS: 'site.example.com' } });
    await w.host('other.example.com').serve((_, response) => response.end('reached'));
    const direct = async (...argv: string[]) => (await w.run([setup.engine, 'exec', container, ...argv])).stdout;
    const fetchSite = (name = 'site') => direct('curl', '-sfm5', `http://${name}.example.com`);
    const agentPid = await direct('pgrep', '-ox', 'claude');
    expect(await fetchSite()).toBe('reached');

    await killSupervisor(w, cwd);
    expect(await fetchSite()).toBe('');
    expect(await sandy('-p', 'hi')).toMatchObject({ code: 1, stderr: expect.stringContaining('no supervisor') });
    expect((await sandy('--gc', '--yes')).stdout).not.toContain(container);
    expect((await sandy('--remove-sandbox', '--yes')).code).toBe(1);

    const terminal = w.terminal(['--attach'], { cwd });
    await say(terminal, 'hello');
    await terminal.waitFor(/Traffic flows/);
    // The policy is the stored one, though this environment no longer asks for strict mode.
    expect([await fetchSite(), await fetchSite('other'), await direct('pgrep', '-ox', 'claude')]).toEqual([
      'reached',
      '',
      agentPid,
    ]);
    await terminal.close();

    await killSupervisor(w, cwd);
    expect((await sandy('--start')).code).toBe(0);
    expect(await direct('pgrep', '-ox', 'claude')).toBe(agentPid);
    await killSupervisor(w, cwd);
    expect((await sandy('--stop')).code).toBe(0);
    await until(async () => (await leftovers(w)).length === 0);
  },
);

test.each([DOCKER, NATIVE])(
  'after all was killed on $name, --start resumes the conversation with the same arguments',
  async (setup) => {
    const { w, cwd, sandy } = project(setup);
    await w.model(() => ({ text: 'Remember this' }));
    await w.sandy(['--start', '--name', 'original'], { cwd, env: { SANDY_EGRESS_STRICT: '1' } });
    const terminal = w.terminal(['--attach'], { cwd });
    await say(terminal, 'hello');
    await terminal.waitFor(/Remember this/);
    await until(
      async () => (await sandy('--exec', 'sh', '-c', 'grep -r "Remember this" ~/.claude/projects')).code === 0,
    );
    await terminal.close();
    await killSupervisor(w, cwd);
    if (setup === DOCKER) await w.run(['docker', 'kill', `sandy-${identifySandbox(cwd).id}`]);

    expect((await sandy('--start')).code).toBe(0);
    expect((await sandy(...AGENT)).stdout).toContain('--name original');
    expect((await sandy('--exec', 'printenv', 'SANDY_EGRESS_MODE')).stdout).toBe('strict\n');
    await w.terminal(['--attach'], { cwd }).waitFor(/Remember this/);
  },
);

test('a process that merely has the pid of a dead supervisor is never signalled', async () => {
  const { w, cwd, sandy } = project(NATIVE);
  await sandy('--start');
  await killSupervisor(w, cwd);
  const bystander = w.spawnProgram(['cat']);
  const lock = join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd).id}.lock`);
  await w.run(
    ['sh', '-c', 'echo $1 >pid; ln -sfn "$1@$(readlink owner.0 | cut -d@ -f2)" owner.0', 'sh', String(bystander.pid)],
    { cwd: lock },
  );
  expect((await sandy('--stop')).code).toBe(4);
  bystander.child.stdin.end();
  expect((await bystander.done).code).toBe(0);
  expect(await leftovers(w)).toEqual([]);
});

test('--update-sessions restarts only what is stale and idle, as it was started; --stop-all ends all', async () => {
  const { w, cwd, sandy } = project(DOCKER);
  const other = w.workspace('other');
  await Promise.all([
    w.sandy(['--start', '--name', 'original'], { cwd, env: { SANDY_EGRESS_STRICT: '1' } }),
    w.sandy(['--start'], { cwd: other }),
  ]);
  const containers = async () => JSON.parse((await sandy('--print-state')).stdout).running_containers;
  const mine = async () => (await containers()).find(({ sandbox }) => sandbox === identifySandbox(cwd).id);
  const before = await mine();
  expect(before).toMatchObject({ daemon: true, attached_clients: 0, updated_at: null, image_stale: false });
  expect((await sandy('--update-sessions', '--yes')).stdout).toMatch(/skip \(current\)[\s\S]*Nothing to restart/);

  // As a rebuild would, give the image's name to a newer image.
  const docker = async (...args: string[]) => (await w.run(['docker', ...args])).stdout.trim();
  const original = await docker('image', 'inspect', '--format', '{{.Id}}', before.image);
  await docker('tag', original, 'localhost/kept');
  const made = await docker('create', before.image);
  const newer = await docker('commit', made, before.image);
  await docker('rm', made);
  w.defer(async () => [
    await sandy('--stop-all', '--yes'),
    await docker('tag', original, before.image),
    await docker('rmi', newer, 'localhost/kept'),
  ]);

  expect((await mine()).image_stale).toBe(true);
  expect((await sandy('--update-sessions', '--yes', '--idle-for', '60')).stdout).toMatch(
    /skip \(busy\)[\s\S]*Nothing to restart/,
  );
  expect((await sandy('--update-sessions', '--dry-run', '--rebuild', '--workspace', cwd)).stdout).toMatch(
    /^Found 1 daemon session\(s\) \(scoped to .*restart \(stale\).*no sessions restarted \(1 restart candidate/s,
  );
  expect(await docker('image', 'inspect', '--format', '{{.Id}}', before.image)).toBe(newer);
  expect([
    (await sandy('--update-sessions', '--dry-run')).code,
    (await sandy('--update-sessions')).code,
    (await sandy('--update-sessions', '--idle-for', '0')).code,
  ]).toEqual([0, 1, 1]);
  expect((await mine()).id).toBe(before.id);
  expect((await sandy('--update-sessions', '--yes', '--workspace', cwd)).stdout).toContain(
    'Restarted: 1  Skipped: 0  Failed: 0\nRestarted: 1\nSkipped: 0\nFailed: 0\n',
  );
  expect(await mine()).toMatchObject({ image_stale: false, updated_at: expect.stringMatching(/Z$/) });
  expect((await sandy(...AGENT)).stdout).toContain('--name original');
  expect((await sandy('--exec', 'printenv', 'SANDY_EGRESS_MODE')).stdout).toBe('strict\n');

  expect([
    (await sandy('--stop', '--dry-run')).code,
    (await sandy('--stop-all', '--dry-run')).code,
    (await sandy('--stop-all')).code,
    (await containers()).length,
  ]).toEqual([0, 0, 1, 2]);
  expect((await sandy('--stop-all', '--yes')).stdout).toContain('Stopped: 2');
  expect((await sandy('--stop', '--dry-run')).code).toBe(4);
  expect(await leftovers(w)).toEqual([]);
});
