import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { awaitPrompts } from '../../../src/supervisor/readiness.ts';
import { leftovers, liveSandbox, NATIVE, on, smallDisk, until, type World, world } from '../../lab/index.ts';
import { expectHostGitIsSafe, inside, killSupervisor, PLANT } from '../workspace/kit.ts';

const DAMAGES: Record<string, (path: string) => void> = {
  missing: (path) => rmSync(path),
  empty: (path) => truncateSync(path),
  garbled: (path) => writeFileSync(path, path.endsWith('config') ? 'SANDY_EGRESS_STR' : '{"format": 1, "plan": {'),
  dangling(path) {
    rmSync(path);
    symlinkSync('nowhere', path);
  },
};
const MODE = 'grep -o strict /etc/sandy-session.json';

/** All that the host reads. The agents' own state and installs are only mounted. */
function recordsIn(home: string) {
  return readdirSync(home, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(home, join(entry.parentPath, entry.name)))
    .filter((name) => !/^(agents|guest|mounts|reserve|cache\/[^/]+|sandboxes\/[^./][^/]*\/[^/]+)\//.test(name));
}

test('no damaged file under SANDY_HOME loosens the next launch or skips its sweep', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app', {
    git: true,
    files: { '.env': 'hush', '.sandy/config': 'SANDY_ALLOW_HOSTS=a.example.com\n' },
  });
  w.write('.sandy/config', 'SANDY_EGRESS_STRICT=1\nSANDY_HIDE=.env\n');
  const asking = w.terminal(['--exec', 'true'], { cwd });
  await asking.waitFor(/y\/N/);
  asking.type('y');
  asking.press('Enter');
  await asking.exited();
  const box = await liveSandbox(w, cwd);
  await box.sandy('--allow', 'b.example.com', '--save');
  box.supervisor.kill('SIGKILL');
  await box.supervisor.done;
  const ended = join(w.sandyHome, 'run', identifySandbox(cwd).id, 'ended');
  await until(() => readFileSync(ended, 'utf8') !== '');
  const saved = join(w.root, 'saved');
  execFileSync('cp', ['-a', w.sandyHome, saved]);
  const records = recordsIn(saved);
  expect(records.map((name) => name.split('/').at(-1))).toEqual(
    expect.arrayContaining(['config', 'run.json', 'baseline.json', '.sandy_engine', 'allowed-hosts.json', 'pid']),
  );

  const planted = join(cwd, '.git/commondir');
  const damages = Object.entries(DAMAGES);
  for (const [index, name] of records.entries()) {
    // Each kind for the records that carry policy, and one kind after another for the rest.
    const isPolicy = /config$|(run|baseline|restrictions|hosts)\.json$|engine$|ended$|list$/.test(name);
    for (const [kind, damage] of isPolicy ? damages : damages.slice(index % 4).slice(0, 1)) {
      execFileSync('sh', ['-c', 'rm -rf "$1" && cp -a "$0" "$1"', saved, w.sandyHome]);
      writeFileSync(planted, '../evil\n');
      writeFileSync(ended, 'ended\n');
      damage(join(w.sandyHome, name));
      const { code, stdout, stderr } = await inside(w, cwd, `cat .env; ${MODE}`);
      const context = `${name} ${kind}: ${stderr}`;
      if (code === 0) expect(stdout, context).toBe('strict\n');
      else expect(stderr, context).toContain(name.split('/').at(-1));
      const isStillToSweep = code !== 0 && existsSync(ended);
      expect(existsSync(planted) && !isStillToSweep, context).toBe(false);
    }
  }
}, 400_000);

async function strictInBackground(w: World) {
  await w.model(() => ({ text: 'An answer' }));
  w.defer(() => w.sandy(['--stop-all', '--yes']));
  const cwd = w.workspace('app', { git: true });
  const sandy = (...args: string[]) => w.sandy(args, { cwd, env: { SANDY_ENGINE: undefined } });
  expect((await w.sandy(['--start'], { cwd, env: { SANDY_EGRESS_STRICT: '1' } })).code).toBe(0);
  return { cwd, sandy, intent: join(w.sandyHome, 'sandboxes', identifySandbox(cwd).id, 'background.json') };
}

test('after a power cut a bare --start is as strict as before, on the same engine, and sweeps', async () => {
  const w = on(NATIVE, world());
  const disk = smallDisk(w, w.sandyHome, 64);
  const { cwd, sandy, intent } = await strictInBackground(w);
  await inside(w, cwd, 'repo sub; config sub/.git/config');
  await disk.cutPower(() => killSupervisor(w, cwd));
  const restart = await sandy('--start');
  expect(restart.code, restart.stderr).toBe(0);
  expect((await inside(w, cwd, MODE)).stdout).toBe('strict\n');
  expectHostGitIsSafe(w, join(cwd, 'sub'));

  await killSupervisor(w, cwd);
  rmSync(intent);
  expect((await sandy('--start')).code).toBe(0);
  expect((await inside(w, cwd, MODE)).stdout).toBe('strict\n');

  // With both copies lost it refuses, and a live supervisor can be stopped without its record.
  const run = join(w.sandyHome, 'run', identifySandbox(cwd).id);
  truncateSync(join(run, 'run.json'));
  expect((await sandy('--stop')).code).toBe(0);
  writeFileSync(intent, '');
  expect(await sandy('--start')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/background\.json is damaged/),
  });
});

test('on a disk that the agent has filled, warnings arrive and the cleaning commands work', async () => {
  const w = on(NATIVE, world());
  smallDisk(w, w.sandyHome, 48);
  const { cwd, sandy } = await strictInBackground(w);
  const fill =
    'head -c 100M /dev/zero >~/.claude/big$RANDOM; for n in $(seq 300); do echo >~/.claude/small$RANDOM; done';
  const other = await liveSandbox(w, w.workspace('other'));
  await inside(w, cwd, `${PLANT}\n${fill}; echo evil >.envrc`);
  await until(async () => /\.envrc has appeared/.test((await sandy('--list')).stderr));

  await other.sh(fill);
  expect((await sandy('--stop')).stderr).toMatch(/\.envrc was created during this run/);
  await other.sh(fill);
  other.supervisor.kill('SIGKILL');
  await other.supervisor.done;
  const gc = await sandy('--gc', '--yes');
  expect([gc.code, gc.stdout, gc.stderr]).toEqual([
    1,
    expect.stringMatching(/1 leftover/),
    expect.stringMatching(/still full/),
  ]);

  const fillFromTheHost = () => w.run(['sh', '-c', 'rm -rf reserve; cat /dev/zero >>big'], { cwd: w.sandyHome });
  await fillFromTheHost();
  expect(await sandy('--reset-sandbox', '--yes')).toMatchObject({ code: 0 });
  await fillFromTheHost();
  expect(await w.sandy(['--remove-sandbox', '--yes'], { cwd: other.cwd })).toMatchObject({ code: 0 });
  expect(await leftovers(w)).toEqual([]);
});

test('an agent that a full disk keeps from its prompt is not waited for, and the disk is named', async () => {
  const w = on(NATIVE, world());
  const cwd = w.workspace('app');
  const disk = smallDisk(w, join(w.sandyHome, 'sandboxes'), 64);
  const panes = [{ agent: 'claude', state: 'starting', screen: '' }];
  const plan = { signIns: {}, sandboxDir: join(w.sandyHome, 'sandboxes') };
  disk.fill();
  await expect(awaitPrompts(async () => ({ panes }), plan, AbortSignal.timeout(60_000))).rejects.toMatchObject({
    code: 'disk_full',
  });
  expect(await w.sandy(['--start'], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/disk.* is full/),
  });
  disk.free();
  w.defer(() => w.sandy(['--stop'], { cwd }));
  expect((await w.sandy(['--start'], { cwd })).code).toBe(0);
});
