import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { leftovers, NATIVE, NATIVE_USER, on, runThenReport, SANDY, until, world } from '../../lab/index.ts';

describe.each([NATIVE, NATIVE_USER])('$name', (setup) => {
  test("shows little of /etc and nothing of the host's other folders", async () => {
    const w = on(setup, world());
    const script =
      'ls -d /etc/shadow /etc/ssh /etc/ssl/private /root /var/lib /var/log /sys /srv /mnt /run/* /home/*; unshare -U true && echo nested';
    const { stdout } = await w.sandy(['--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
    expect(stdout).toBe('/home/claude\n/run/sandy\n');
  });

  test("cannot reach the kernel's keyrings or vsock, nor change a device's mode", async () => {
    const w = on(setup, world());
    const keyctl = process.arch === 'x64' ? 250 : 219;
    const script = `print syscall(${keyctl}, 0, -3, 0) < 0 ? "$!\\n" : "keyring\\n";
      for my $family (40, 2) { print socket(S, $family, 1, 0) ? "socket $family\\n" : "$!\\n" }
      print chmod(0666, "/dev/null") ? "changed\\n" : "kept\\n"`;
    const { stdout } = await w.sandy(['--exec', 'perl', '-e', script], { cwd: w.workspace('app') });
    expect(stdout).toBe('Operation not permitted\nOperation not permitted\nsocket 2\nkept\n');
  });

  test('enforces the limits on memory and processes, and Claude Code runs within them', async () => {
    const w = on(setup, world({ env: { SANDY_MEM: '200m' } }));
    const cwd = w.workspace('app');
    const allocate = (megabytes: number) =>
      w.sandy(['--exec', 'perl', '-e', `vec($x, ${megabytes} << 20, 8) = 1; print "fits"`], { cwd });
    expect((await allocate(50)).stdout).toBe('fits');
    expect(await allocate(900)).toMatchObject({ stdout: '', code: expect.toSatisfy((code) => code !== 0) });
    Object.assign(w.env, { SANDY_MEM: '2g', SANDY_PROCESSES: '512' });
    const fork =
      'for (1..600) { $p = fork; last unless defined $p; unless ($p) { sleep 30; exit } push @p, $p } kill 9, @p; print 0 + @p';
    const children = Number((await w.sandy(['--exec', 'perl', '-e', fork], { cwd })).stdout);
    expect(children).toSatisfy((count) => count > 400 && count < 512);
    await w.model(runThenReport('echo from the tool'));
    expect((await w.sandy(['-p', 'go'], { cwd })).stdout).toContain('from the tool');
  });
});

test('dies with its supervisor, and the next launch removes its cgroups', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const running = w.spawn(['--exec', 'sh', '-c', 'echo up; exec sleep 600'], { cwd });
  await running.waitFor(/up/);
  const [run = ''] = readdirSync(join(w.sandyHome, 'run'));
  const cgroups = readFileSync(join(w.sandyHome, 'run', run, 'cgroups'), 'utf8').split('\0');
  const members = () => readFileSync(join(cgroups[0] ?? '', 'cgroup.procs'), 'utf8');
  expect(members()).not.toBe('');
  running.kill('SIGKILL');
  await until(() => members() === '');
  await w.sandy(['--exec', 'true'], { cwd });
  expect([...cgroups.filter(existsSync), ...(await leftovers(w))]).toEqual([]);
});

test("no descriptor of the operator's terminal is inside, and nothing typed after leaving can be read there", async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  await w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd }).waitFor(/up/);
  // As a hostile tmux server would, it keeps the terminal that its client had and goes on reading.
  const spy = 'exec 3<&0; setsid cat <&3 >heard & echo listening; until grep -q before heard; do sleep .05; done';
  const terminal = w.terminalProgram(
    ['sh', '-c', '"$@"; echo left; read line; echo "host read $line"', 'sh', ...SANDY, '--exec', 'sh', '-c', spy],
    { cwd },
  );
  await terminal.waitFor(/listening/);
  const { dev, rdev } = statSync(`/proc/${terminal.pid}/fd/0`);
  const inside = (await w.sandy(['--exec', 'sh', '-c', 'stat -Lc "%d %r" /proc/[0-9]*/fd/*'], { cwd })).stdout.split(
    '\n',
  );
  expect(inside.length).toBeGreaterThan(20);
  expect(inside).not.toContain(`${dev} ${rdev}`);
  terminal.type('before\r');
  await terminal.waitFor(/left/);
  terminal.type('afterwards\r');
  await terminal.waitFor(/host read afterwards/);
  expect(readFileSync(join(cwd, 'heard'), 'utf8')).toBe('before\n');
});

test("works with a Node in the user's home, and shows none of its neighbours", async () => {
  const w = on(NATIVE, world());
  const node = join(w.home, '.nvm/versions/node/v20/bin/node');
  mkdirSync(join(node, '..'), { recursive: true });
  copyFileSync(realpathSync(process.execPath), node);
  w.write('.nvm/versions/node/v20/etc/npmrc', 'a token');
  const script = 'node -p process.execPath; find /opt/node -type f';
  const { stdout } = await w.run([node, SANDY[1] ?? '', '--exec', 'sh', '-c', script], { cwd: w.workspace('app') });
  expect(stdout).toBe('/opt/node/bin/node\n/opt/node/bin/node\n');
});

test('launches that race install the agent once, from the registry that the user chose', async () => {
  const w = world({ env: { SANDY_ENGINE: 'native', SANDY_AGENT_VERSIONS: undefined } });
  const platform = `@anthropic-ai/claude-code-linux-${process.arch}`;
  w.write(
    'pack/package/package.json',
    JSON.stringify({
      name: '@anthropic-ai/claude-code',
      version: '1.0.0',
      bin: { claude: 'stub' },
      scripts: { postinstall: `touch ${w.root}/script-ran` },
      dependencies: { [platform]: '1.0.0' },
      bundleDependencies: [platform],
    }),
  );
  w.write('pack/package/stub', '#!/bin/sh\nexit 1\n', 0o755);
  w.write(`pack/package/node_modules/${platform}/package.json`, JSON.stringify({ name: platform, version: '1.0.0' }));
  w.write(`pack/package/node_modules/${platform}/claude`, '#!/bin/sh\necho installed\n', 0o755);
  const tarball = (await w.run(['tar', '-cz', '-C', 'pack', 'package'])).stdoutBytes;
  const manifest = JSON.parse(readFileSync(join(w.home, 'pack/package/package.json'), 'utf8'));
  let downloads = 0;
  await w.host('npm.example.com').serve((request, response) => {
    if (request.url?.endsWith('.tgz')) return void response.end(tarball, () => downloads++);
    const versions = { '1.0.0': { ...manifest, dist: { tarball: 'https://npm.example.com/agent.tgz' } } };
    response.end(JSON.stringify({ name: manifest.name, 'dist-tags': { latest: '1.0.0' }, versions }));
  });
  w.env.npm_config_registry = undefined;
  w.write('.npmrc', 'registry=https://npm.example.com/\n');

  const results = await Promise.all(
    ['a', 'b', 'c'].map((name) => w.sandy(['--exec', 'claude'], { cwd: w.workspace(name) })),
  );
  expect(results.map(({ stdout }) => stdout)).toEqual(Array(3).fill('installed\n'));
  expect(results.filter(({ stderr }) => stderr.includes('Installing @anthropic-ai/claude-code'))).toHaveLength(1);
  expect([downloads, existsSync(join(w.root, 'script-ran'))]).toEqual([1, false]);
});
