import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, utimesSync } from 'node:fs';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { undo } from '../../src/api/checkpoints/undo.ts';
import { listSandboxes } from '../../src/api/upkeep/list.ts';
import { survey } from '../../src/api/upkeep/survey.ts';
import { identify } from '../../src/host/process-identity.ts';
import { itemsAside } from '../../src/protection/set-aside.ts';
import { readText } from '../../src/shared/files.ts';
import { IN_SANDBOX, lockDir } from '../../src/store/layout.ts';
import { openSandbox } from '../../src/supervisor/open-sandbox.ts';
import { recoverCrashedRun } from '../../src/supervisor/recovery/index.ts';
import { until, type World, world } from '../lab/index.ts';
import { type Supervised, supervised } from './supervised.ts';

// The guest reads /proc.
describe.runIf(process.platform === 'linux')('a supervisor', () => {
  test('runs a command in the workspace, with its input, both outputs and its status', async () => {
    const box = await supervised(world());
    const result = await box.sh('pwd; tr a-z A-Z >&2; exit 7', 'quiet\n');
    expect(result).toEqual({ status: 7, stdout: `${box.workspace}\n`, stderr: 'QUIET\n' });
    expect((await box.sh('kill -TERM $$')).status).toBe(143);
  });

  test('refuses another launch while it runs, and has a launch and an undo wait while it shuts down', async () => {
    const { supervisor } = await supervised(world());
    const [{ context }, { sandbox }] = [supervisor.session, supervisor.plan];
    const launch = () => recoverCrashedRun(context, sandbox);
    await expect(launch()).rejects.toMatchObject({ code: 'sandbox_busy' });
    let late: Promise<unknown[]>;
    supervisor.session.cleanUps.unshift(() => {
      late = Promise.all([launch(), undo(context, sandbox, { paths: [] }, {}).catch(({ code }) => code)]);
    });
    await supervisor.stop();
    expect(await late).toEqual([undefined, 'not_found']);
  });

  test('counts each launch and the end of each run as a use of the sandbox', async () => {
    const w = world();
    const { supervisor: first, engine } = await supervised(w);
    const backdate = () => utimesSync(join(first.plan.sandboxDir, IN_SANDBOX.lastVersion), 1, 1);
    const began = Date.now() - 1000;
    backdate();
    await first.stop();
    expect(Number((await listSandboxes(first.session.context))[0].activeAt)).toBeGreaterThan(began);
    backdate();
    openSandbox(first.session.context, first.plan, engine);
    expect(Number(survey(w.sandyHome)[0].lastUsed.at)).toBeGreaterThan(began);
  });

  test('gives a command a placeholder in place of the key', async () => {
    const w = world();
    const { stdout } = await (await supervised(w)).sh('env');
    expect(stdout).toContain('sandy-placeholder');
    expect(stdout).not.toContain(w.env.ANTHROPIC_API_KEY);
  });

  test('sets up the guest again when it has crashed and redialled', async () => {
    const box = await supervised(world());
    const first = await guestPid(box);
    process.kill(first, 'SIGKILL');
    await until(() => box.events.filter(({ type }) => type === 'ready').length === 2);
    expect(await guestPid(box)).not.toBe(first);
  });

  test('refuses an unlisted host in strict mode, and lets it through after `allow`', async () => {
    const w = world({ env: { SANDY_EGRESS_STRICT: '1' } });
    const tunnels = await upstreamProxy(w);
    const box = await supervised(w);

    expect(await askForTunnel(box, '203.0.113.10:5432')).toMatch(/^HTTP\/1.1 403 /);
    expect(box.events).toContainEqual(
      expect.objectContaining({ type: 'egress-refused', host: '203.0.113.10', port: 5432 }),
    );
    expect(tunnels).toEqual([]);

    await box.call('allow', { entries: ['203.0.113.10:5432'] });
    expect(await askForTunnel(box, '203.0.113.10:5432')).toMatch(/^HTTP\/1.1 200 /);
    expect(tunnels).toEqual(['203.0.113.10:5432']);
    expect((await box.call('egress', {}))?.hosts).toMatchObject([{ host: '203.0.113.10', refused: 1, connections: 1 }]);
  });

  test('warns when a protected file appears, and sets aside the hook of a new repository', async () => {
    const box = await supervised(world());
    await box.sh('echo "export A=1" >.envrc');
    await until(() => warnings(box).some((text) => text.includes(`${box.workspace}/.envrc has appeared`)));

    await box.sh(
      'git init --quiet --template= inner && mkdir hooks && echo true >hooks/pre-commit && mv hooks inner/.git',
    );
    await box.supervisor.stop();
    const hooks = join(box.workspace, 'inner/.git/hooks');
    expect(existsSync(hooks)).toBe(false);
    expect(itemsAside(box.supervisor.plan.sandboxDir)).toMatchObject([
      { path: hooks, files: [{ name: 'pre-commit' }] },
    ]);
  });

  test('leaves no process, lock or run directory when it stops, and spares another sandbox of the process', async () => {
    const w = world();
    const [box, other] = await Promise.all([supervised(w), supervised(w, 'other')]);
    const { home, sandbox, runDir, mountsDir = '' } = box.supervisor.plan;
    const paths = [runDir, mountsDir, lockDir(home, sandbox.id)];
    const guest = await guestPid(box);
    expect(paths.filter(existsSync)).toEqual(paths);

    await box.supervisor.stop();
    expect(paths.filter(existsSync)).toEqual([]);
    expect(identify(guest)).toBeUndefined();
    expect(box.events.at(-1)).toMatchObject({ type: 'ended' });
    expect(await box.call('describe', {})).toBeUndefined();
    expect((await other.sh('echo alive')).stdout).toBe('alive\n');
  });

  test('leaves no descriptor or inotify watch in a process that goes on', async () => {
    const w = world({ env: { SANDY_EGRESS_STRICT: '1' } });
    await upstreamProxy(w);
    const cycle = async (name: string): Promise<void> => {
      const box = await supervised(w, name);
      await box.sh('true');
      await askForTunnel(box, '203.0.113.10:5432');
      await box.supervisor.stop();
    };
    // The first one opens what Node and esbuild keep for good.
    await cycle('first');
    const before = heldResources();
    for (const name of ['second', 'third']) await cycle(name);
    await expect
      .poll(() => heldResources().filter((count, index) => count > before[index]), { timeout: 10_000 })
      .toEqual([]);
  });
});

async function guestPid(box: Supervised): Promise<number> {
  const pid = Number((await box.sh('echo $PPID')).stdout);
  expect(readFileSync(`/proc/${pid}/comm`, 'utf8')).toBe('sandy-guest\n');
  return pid;
}

function warnings({ events }: Supervised): string[] {
  return events.flatMap((event) => (event.type === 'warning' ? [event.text] : []));
}

/** Makes a server on loopback the host's proxy, so that the gateway dials nothing else. It lists what it was asked for. */
async function upstreamProxy(w: World): Promise<string[]> {
  const tunnels: string[] = [];
  const server = createServer().on('connect', ({ url = '' }, socket) => {
    tunnels.push(url);
    socket.on('error', () => socket.destroy()).end('HTTP/1.1 200 OK\r\n\r\n');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  w.defer(() => void server.close());
  w.env.HTTPS_PROXY = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return tunnels;
}

/** The first bytes of the answer from the guest's proxy port. */
async function askForTunnel({ engine }: Supervised, endpoint: string): Promise<string> {
  const socket = connect(engine.proxyPort, '127.0.0.1');
  socket.write(`CONNECT ${endpoint} HTTP/1.1\r\nHost: ${endpoint}\r\n\r\n`);
  const [answer] = await once(socket, 'data');
  socket.destroy();
  return String(answer);
}

/** How many descriptors and inotify watches this process has. */
function heldResources(): number[] {
  const descriptors = readdirSync('/proc/self/fdinfo').flatMap((fd) => readText(`/proc/self/fdinfo/${fd}`) ?? []);
  return [descriptors.length, descriptors.join('').match(/^inotify wd/gm)?.length ?? 0];
}
