// Random projects and random work. The shell does each step, so the expected result owes nothing to sandy's code.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { SANDY, world } from '../../lab/index.ts';
import { GIT_STATE, project, shellIn } from './kit.ts';

const SEED = Number(process.env.SEED ?? 19);
const RUNS = Number(process.env.RUNS ?? 12);

const name = fc.constantFrom('a', 'b', "'c d'", "$'\\xe9\\n'", 'x.log');
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => `./${names.join('/')}`);
const content = fc.oneof(
  { weight: 6, arbitrary: fc.nat(40).map((count) => `seq ${count}`) },
  { weight: 2, arbitrary: fc.nat(255).map((byte) => `printf '\\0\\x${byte.toString(16)}\\r\\n'`) },
  { weight: 1, arbitrary: fc.nat(9).map((start) => `seq ${start} 200000`) },
);
const fileStep = fc.oneof(
  { weight: 5, arbitrary: fc.tuple(path, content).map(([to, text]) => `room ${to}; ${text} >${to}`) },
  fc.tuple(path, content).map(([to, text]) => `[ -f ${to} ] && ${text} >>${to}`),
  path.map((it) => `rm -rf ${it}`),
  path.map((it) => `room ${it}; mkdir ${it}`),
  fc.tuple(path, name).map(([it, target]) => `room ${it}; ln -s ${target} ${it}`),
  fc.tuple(path, path).map(([from, to]) => `mv ${from} ${to}`),
  fc.tuple(path, fc.constantFrom('700', '755', '775')).map(([it, mode]) => `chmod ${mode} ${it}`),
);
const gitStep = fc.oneof(
  fc.constant('git add -A; git commit -m Work'),
  path.map((it) => `git add ${it}`),
  fc.nat(2).map((count) => `git tag t${count}`),
  fc.nat(2).map((count) => `git branch b${count}`),
);
const roughStep = fc.constantFrom(
  ...[
    'git stash -u',
    'git stash drop',
    'git reset --hard HEAD~',
    'git clean -ffdx',
    'git branch -D b0 b1',
    'git switch b2',
  ],
  ...[
    'git reflog expire --expire=now --all; git gc --prune=now',
    'git pack-refs --all',
    'git init a',
    'echo "*" >.gitignore',
  ],
);
const fatalStep = fc.constantFrom('rm -rf .git/*', 'rm -rf .git/objects/*', 'echo x >.git/index', 'echo x >.git/HEAD');

const START = 'git init -b main; echo "*.log" >.gitignore; git add -A; git commit -m First';
const projects = fc.array(fc.oneof(fileStep, fileStep, gitStep, roughStep), { minLength: 6, maxLength: 20 });
const damages = (maxLength: number) =>
  fc.array(fc.oneof(fileStep, fileStep, gitStep, roughStep, fatalStep), { minLength: 3, maxLength });
const works = (maxLength: number) => fc.array(fc.oneof(fileStep, fileStep, gitStep), { minLength: 3, maxLength });

/** A step may fail, as a move onto itself does. The dates are fixed, so that the same work gives the same commits. */
const script = (steps: string[]) => `set +e; exec >/dev/null 2>&1
  export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
  room() { local p=$1; rm -rf "$p"; while p=\${p%/*}; [ "$p" != . ]; do [ -d "$p" ] || rm -f "$p"; done; mkdir -p "\${1%/*}"; }
  ${steps.join('\n')}
  true`;

type Project = ReturnType<typeof project>;
const stateOf = (p: Project) => [p.picture(), p.sh(`set +e; ${GIT_STATE}`)];

/** `expected` is the state that sandy with `args` must give. */
async function ruined(start: string[], damage: string[]) {
  const p = project(script([START, ...start]), world());
  const expected = stateOf(p);
  await p.run(script([...damage, 'echo x >always']));
  return { p, expected, args: ['--undo', '--yes'] };
}

async function worked(start: string[], work: string[]) {
  // A nested repository with no commit makes `git add -A` fail, which would leave little to test.
  const p = project(script([START, ...start.filter((step) => step !== 'git init a')]), world());
  const task = await p.task();
  const twin = project('cp -a ../app/. .', p.w, 'twin');
  for (const sh of [task.sh, shellIn(p.w, twin.cwd, 'agent')]) sh(script([...work, 'echo x >always']));
  return { p, expected: stateOf(twin), args: ['--task', 'fix', '--apply', '--yes', '--accept-protected'] };
}

test('undo restores every covered byte', { timeout: RUNS * 5000 }, async () => {
  const property = fc.asyncProperty(projects, damages(12), async (start, damage) => {
    const { p, expected } = await ruined(start, damage);
    await p.library().checkpoints.undo({ workspace: p.cwd });
    expect(stateOf(p)).toEqual(expected);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS });
});

test('an apply equals doing the same work in place', { timeout: RUNS * 5000 }, async () => {
  const property = fc.asyncProperty(projects, works(12), async (start, work) => {
    const { p, expected } = await worked(start, work);
    await p.library().tasks.apply({ workspace: p.cwd, task: 'fix', acceptProtected: true });
    expect(stateOf(p)).toEqual(expected);
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS });
});

test.each([
  [
    'an undo',
    ruined,
    fc
      .array(fileStep, { minLength: 4, maxLength: 4 })
      .map((steps) => [...steps, 'git add -A; git commit -m W', 'git clean -fdx']),
  ],
  ['an apply', worked, works(5).map((steps) => [...steps, 'echo x >c; git add -A; git commit -m W'])],
])(
  '%s that is killed at any write is finished by running it again',
  { timeout: RUNS * 20_000 },
  async (_name, prepare, steps) => {
    for (const [start, work] of fc.sample(fc.tuple(projects, steps), { seed: SEED, numRuns: Math.ceil(RUNS / 12) })) {
      const { p, expected, args } = await prepare(start, work);
      const timeline = join(
        p.w.sandyHome,
        'checkpoints',
        identifySandbox(p.cwd).id,
        'timelines',
        `${identifySandbox(p.cwd).id}.json`,
      );
      const [node = '', cli = ''] = SANDY;
      const killed = [node, '--require', join(import.meta.dirname, 'kill-at-write.cjs'), cli, ...args];
      const sh = shellIn(p.w, p.w.root, 'user');
      sh('cp -a home saved');
      let write = 1;
      for (; ; write++) {
        expect(write).toBeLessThan(200);
        sh('rm -rf home; cp -a saved home');
        const { code } = await p.w.run(killed, { cwd: p.cwd, env: { KILL_AT_WRITE: String(write) } });
        if (code !== 0) expect(await p.sandy(...args), `write ${write}`).toMatchObject({ code: 0, stderr: '' });
        expect(stateOf(p), `write ${write}`).toEqual(expected);
        expect(readFileSync(timeline, 'utf8')).not.toContain('unfinished');
        if (code === 0) break;
      }
      expect(write).toBeGreaterThan(6);
    }
  },
);
