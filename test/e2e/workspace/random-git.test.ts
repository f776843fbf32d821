// Random git commands over a history that touches protected paths, inside and on a twin with no sandbox.
// RANDOM_GIT_SEED and RANDOM_GIT_RUNS make a longer search.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { BRANCH_NAMES, FIXED, PROTECTED, protectedHistory } from './git-history.ts';

const branch = fc.constantFrom(...BRANCH_NAMES);
const commit = fc.tuple(branch, fc.constantFrom('', '', '~1')).map((parts) => parts.join(''));
const withTarget = (target: fc.Arbitrary<string>, ...forms: string[]) =>
  fc.tuple(fc.constantFrom(...forms), target).map(([form, name]) => `git ${form} ${name}`);
const command = fc.oneof(
  { weight: 3, arbitrary: withTarget(branch, 'switch', 'checkout -f', 'pull --no-rebase .', 'pull --rebase .') },
  {
    weight: 4,
    arbitrary: withTarget(
      commit,
      'merge',
      'rebase',
      'rebase --autostash',
      'cherry-pick',
      'switch -d',
      'merge --squash',
    ),
  },
  { weight: 2, arbitrary: withTarget(commit, 'reset --hard', 'reset --soft', 'reset', 'reset --keep', 'revert') },
  {
    weight: 5,
    arbitrary: fc.constantFrom(
      ...['echo edit >>notes', 'echo new >fresh', 'echo mine >>src/a', 'git add -A', 'git commit -am work'],
      ...['git commit -am work', 'git commit -a --amend -m again', 'git stash', 'git stash -u', 'git stash pop'],
      ...['git rebase --abort', 'git rebase --continue', 'git merge --abort', 'git checkout -- .', 'git clean -fd'],
    ),
  },
);

const STATE = `state() { git rev-parse HEAD; git for-each-ref refs/heads; git stash list | wc -l; git ls-files -s; git status --porcelain; cat src/* notes; }`;

/** Prints, for each command, whether it passed, failed or was refused, and the state after it. */
function script(commands: string[]): string {
  const steps = commands.map(
    (line) => `said=$(${line} 2>&1) && result=passed || result=failed
      case $said in *'[sandy] Refused'*) result=refused ;; esac; echo "@@ $result"; state 2>&1; echo "$ ${line}: $said" >&2`,
  );
  return [FIXED, STATE, 'state', ...steps].join('\n');
}

test('random git commands give the history that they give with no sandbox', { timeout: 3_600_000 }, async () => {
  const w = on(NATIVE, world({ env: { SANDY_HIDE: 'secret.txt' } }));
  const template = protectedHistory(w, 'template');
  const counts = { runs: 0, moves: 0, refusals: 0, held: 0 };

  const check = async (commands: string[]) => {
    const [cwd, twin] = ['app', 'twin'].map((name) => join(w.home, `${name}-${counts.runs}`));
    counts.runs++;
    for (const copy of [cwd, twin]) cpSync(template, copy, { recursive: true });
    const ran = await w.sandy(['--exec', 'bash', '-c', script(commands)], { cwd });
    const [start, ...steps] = ran.stdout.split('@@ ').map((step) => step.split(/(?<=^\w+)\n/));
    const states = [start.join('\n'), ...steps.map(([, state]) => state)];
    // A refused command must have changed nothing, so the twin leaves it out.
    const done = commands.map((line, index) => (steps[index][0] === 'refused' ? 'true' : line));
    const plain = await w.run(['bash', '-c', script(done)], { cwd: twin });
    const [got, wanted] = [ran.stdout.replaceAll('@@ refused', '@@ passed'), plain.stdout].map((it) => it.split('@@ '));
    for (const [index, step] of wanted.entries()) expect(got[index], `step ${index} of:\n${ran.stderr}`).toBe(step);
    counts.refusals += steps.filter(([result]) => result === 'refused').length;
    counts.moves += states.filter(
      (state, index) => index > 0 && state.slice(0, 40) !== states[index - 1].slice(0, 40),
    ).length;
    counts.held += Number(ran.stderr.includes('run in'));

    for (const [path, content] of Object.entries(PROTECTED))
      expect(readFileSync(join(cwd, path), 'utf8')).toBe(content);
    const onHost = async (place: string, line: string) =>
      (await w.run(['bash', '-c', `${FIXED}; ${line}`], { cwd: place })).stdout;
    const everything = 'git add -A; git commit -qm host >/dev/null; git rev-parse HEAD; git status --porcelain';
    // A conflict or an unstaged edit in an overlay exists only inside, until it is accepted.
    const isMidway = (await onHost(twin, 'git ls-files --unmerged; git ls-files -mo .claude')) !== '';
    if (!isMidway) expect(await onHost(cwd, everything), ran.stderr).toBe(await onHost(twin, everything));

    expect(await w.sandy(['--accept', '--yes'], { cwd })).toMatchObject({ code: 0 });
    const files =
      'find . -path ./.git -prune -o -type f -print | sort | xargs tail -n +1; git ls-files -t; cat .git/info/exclude';
    expect(await onHost(cwd, files), ran.stderr).toBe(await onHost(twin, files));
  };

  await fc.assert(fc.asyncProperty(fc.array(command, { minLength: 10, maxLength: 14 }), check), {
    seed: Number(process.env.RANDOM_GIT_SEED ?? 15),
    numRuns: Number(process.env.RANDOM_GIT_RUNS ?? 6),
    endOnFailure: true,
  });
  expect(Math.min(counts.moves / 2, counts.held * 2) / counts.runs, JSON.stringify(counts)).toBeGreaterThan(0.5);
});
