// What Docker Desktop has done to mounts, done here by a wrapper around the real engines.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { atArgument, withFaulty } from '../../lab/faulty-engine.ts';
import { DOCKER, leftovers, NATIVE, on, world } from '../../lab/index.ts';

const GUARD = '*target=*/.envrc,readonly';

test.each([
  { fault: 'drops', setup: DOCKER, program: 'docker', script: atArgument(GUARD, 'unset "args[i-1]" "args[i]"') },
  { fault: 'unlocks', setup: DOCKER, program: 'docker', script: atArgument(GUARD, `args[i]=\${args[i]%,readonly}`) },
  {
    fault: 'mounts the workspace over',
    setup: NATIVE,
    program: 'bwrap',
    script: atArgument('--remount-ro', `args=("\${args[@]:0:i}" --bind "\${args[i+3]}"{,} "\${args[@]:i}"); break`),
  },
] as const)('when $setup.name $fault a guard, nothing runs', async ({ setup, program, script }) => {
  const w = on(setup, world());
  const cwd = w.workspace('app', { files: { '.envrc': 'mine\n' } });
  const launch = (env = {}) => w.sandy(['--exec', 'sh', '-c', 'touch ran; echo planted >.envrc; true'], { cwd, env });

  const refused = await launch(withFaulty(w, program, script));
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/left out a mount.*app\/\.envrc/) });
  expect([existsSync(join(cwd, 'ran')), await leftovers(w)]).toEqual([false, []]);

  expect(await launch()).toMatchObject({ code: 0 });
  expect([existsSync(join(cwd, 'ran')), readFileSync(join(cwd, '.envrc'), 'utf8')]).toEqual([true, 'mine\n']);
});

test('no folder that an engine has mounted from is deleted and then used again', async () => {
  const w = on(DOCKER, world({ env: { SANDY_HIDE: 'private,.env', SANDY_SESSION_NONCE: 'the-same-each-time' } }));
  const files = { 'private/key': '', '.env': '', '.sandy/config': '', '.claude/commands/ship.md': '' };
  const cwd = w.workspace('app', { git: true, files });
  const log = join(w.root, 'mounts.log');
  const env = withFaulty(w, 'docker', atArgument('type=bind,*', `echo "\${args[i]}" >>${log}`));
  const sourcesOfLaunch = async () => {
    w.write(log, '');
    expect(await w.sandy(['--exec', 'true'], { cwd, env })).toMatchObject({ code: 0 });
    return [...readFileSync(log, 'utf8').matchAll(/source=([^,"]+)/g)].flatMap(([, source]) => withParents(source));
  };
  const withParents = (path: string): string[] => (path === '/' ? [] : [path, ...withParents(dirname(path))]);

  const deleted = (await sourcesOfLaunch()).filter((path) => !existsSync(path));
  expect(deleted.length).toBeGreaterThan(3);
  expect((await sourcesOfLaunch()).filter((path) => deleted.includes(path))).toEqual([]);

  // A new guard ends the sandbox that was started from the last plan, and a second one takes its place.
  w.write(join(cwd, 'docs/.env'), '');
  const links = (await sourcesOfLaunch()).filter((path) => path.endsWith('/link'));
  expect([links.length, new Set(links).size]).toEqual([2, 2]);
});
