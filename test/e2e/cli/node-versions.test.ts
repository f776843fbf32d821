// sandy on other releases of Node. scripts/node-matrix names more of them in SANDY_LAB_NODES.
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DOCKER, leftovers, NATIVE, on, SANDY, until, world } from '../../lab/index.ts';
import { needing } from '../../lab/micromamba.ts';
import { toolPrefix } from '../../lab/tools.ts';

const ROOT = join(import.meta.dirname, '../../..');
const NAMED = process.env.SANDY_LAB_NODES?.split(':');
const OPTIONS = NAMED ? {} : needing('node-24.12');
const PREFIXES = NAMED ?? [OPTIONS.skip ? 'node-24.12' : toolPrefix('node-24.12')];
const NODES = PREFIXES.map((prefix) => ({ name: basename(prefix), bin: join(prefix, 'bin') }));

describe.each(NODES)('$name', OPTIONS, ({ bin }) => {
  test.each([NATIVE, DOCKER])('a launch, a crash and a relaunch on $name leave nothing', async (setup) => {
    const w = on(setup, world());
    const cwd = w.workspace('app', { git: true });
    const sandy = (script: string) => [join(bin, 'node'), SANDY[1], '--exec', 'sh', '-c', script];
    expect(await w.run(sandy('echo state >~/.claude/kept'), { cwd })).toMatchObject({ code: 0 });
    expect(await leftovers(w)).toEqual([]);

    const crashing = w.spawnProgram(sandy('echo up; sleep 600'), { cwd });
    await crashing.waitFor(/^up$/m);
    crashing.kill('SIGKILL');
    await crashing.done;
    expect(await w.run(sandy('cat ~/.claude/kept'), { cwd })).toMatchObject({ code: 0, stdout: 'state\n' });
    await until(async () => (await leftovers(w)).length === 0);
  });

  test('the self-test passes with this Node first on the PATH, as a version manager puts it', async () => {
    const w = on(NATIVE, world());
    const { code, stdout, stderr } = await w.sandy(['--doctor', '--self-test'], {
      env: { PATH: `${bin}:${w.env.PATH}` },
    });
    expect(code, stdout + stderr).toBe(0);
  });

  test("a clone builds itself past a dead builder's lock, and leaves none", async () => {
    const w = world();
    const clone = w.workspace('clone', { files: { '.build/empty': '' } });
    for (const name of ['sandy', 'src', 'scripts', 'package.json', 'package-lock.json']) {
      cpSync(join(ROOT, name), join(clone, name), { recursive: true });
    }
    symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
    symlinkSync('4194000', join(clone, '.build/set-up.lock'));
    const built = await w.run(['./sandy', '--version'], { cwd: clone, env: { PATH: `${bin}:${w.env.PATH}` } });
    expect(built).toMatchObject({ code: 0, stderr: expect.stringContaining('Building') });
    expect(readdirSync(join(clone, '.build'))).toEqual(['empty']);
  });
});
