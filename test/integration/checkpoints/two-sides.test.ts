// Random work in both a task and its workspace, with applies, refreshes and branches in between. Each edit writes a marker on a
// line of its own, and each file starts with one. git says where the markers are, so the checks owe nothing to sandy.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { workAtRisk } from '../../../src/api/checkpoints/tasks.ts';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { GIT_STATE, picture, project } from './kit.ts';

const SEED = Number(process.env.SEED ?? 19);
const RUNS = Number(process.env.RUNS ?? 6);

/** A step may fail, as a commit of nothing does. `$n` counts the steps, and `file N` names one of the side's files. */
const PRELUDE = `set +e; exec >/dev/null 2>&1
  export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
  file() { local all=(*.txt); echo "\${all[$1 % \${#all[@]}]}"; }
  new() { { echo "@file-$1"; seq -f "$1 %g $(echo $1 | md5sum | cut -c-12)" 150; } >$1.txt; }
  edit() { sed -i "$((n * 4))s/.*/@$side$n/" $1; }`;
const START = 'git init -b main; new a; new b; new c; git add -A; git commit -m First; git branch b0; git tag t0';

/** Mostly the first, so that the two sides meet. */
const onFile = (script: string) => fc.constantFrom(0, 0, 0, 1, 2).map((index) => `f=$(file ${index}); ${script}`);
const onRef = (script: string) => fc.nat(1).map((index) => script.replaceAll('#', String(index)));
const RENAME = `git mv $f \${f%.txt}$n.txt`;
const COMMIT = 'git commit -m $side$n';
const step = fc.oneof(
  { weight: 3, arbitrary: onFile('edit $f') },
  { weight: 5, arbitrary: onFile('edit $f; git add $f') },
  { weight: 3, arbitrary: onFile(`edit $f; git add $f; ${COMMIT}`) },
  { weight: 2, arbitrary: fc.constantFrom('new $side$n', 'new $side$n; git add $side$n.txt') },
  { weight: 2, arbitrary: onFile(RENAME) },
  onFile(`${RENAME}; ${COMMIT}`),
  fc.oneof(onFile('rm $f'), onFile('git rm -f $f')),
  onFile('git add $f'),
  onFile('git reset $f'),
  { weight: 3, arbitrary: fc.constantFrom(COMMIT, `git add -A; ${COMMIT}`) },
  { weight: 4, arbitrary: fc.constantFrom('git stash', 'git stash', 'git stash; git stash drop', 'git reset') },
  fc.oneof(onRef('git branch -f b#'), onRef('git tag t#')),
  fc.oneof(onRef('git branch -D b#'), onRef('git tag -d t#')),
);
const steps = fc.array(step, { minLength: 1, maxLength: 3 });
const round = fc.record({
  user: steps,
  agent: fc.array(step, { maxLength: 3 }),
  command: fc.constantFrom('apply', 'apply', 'refresh', 'refresh', 'branch'),
  isUndone: fc.nat(3).map((it) => it === 0),
});
const history = fc.record({ start: steps, rounds: fc.array(round, { minLength: 3, maxLength: 5 }) });

type Shell = (script: string) => string;
type Round = typeof round extends fc.Arbitrary<infer T> ? T : never;
type Side = ReturnType<typeof observe>;

const PLACES = ['head', 'index', 'files'] as const;

/** Each place has a `PATH:MARKER` for every marker in it. `kept` has the markers of all commits and stashes too. */
function observe(sh: Shell) {
  const [head, index, files, past, refs, status] = sh(`set +e
    git grep ^@ HEAD | cut -c6-; echo ==; git grep --cached ^@; echo ==; grep -sH ^@ *.txt; echo ==
    git log --all $(git stash list --format=%H) -m -p --format= | sed -n 's/^+@/:@/p'; echo ==
    git for-each-ref --format='%(refname) %(objectname)' "refs/heads/b*" refs/tags; echo ==
    git --no-optional-locks status --porcelain --no-renames | cut -c4-`)
    .split('==')
    .map((part) => part.split('\n').filter(Boolean));
  return {
    head,
    index,
    files,
    kept: markers([...index, ...files, ...past]),
    refs: new Map(refs.map((line) => line.split(' ') as [string, string])),
    unclean: [...head, ...index, ...files].filter((it) => status.includes(it.split(':')[0])),
  };
}

const markers = (found: string[]) => found.map((it) => it.split(':')[1]).sort();
const hasCopies = (side: Side) => PLACES.some((place) => new Set(markers(side[place])).size < side[place].length);

/** Both sides have gained the same file under two names, as by committing a shared new one. As in git, both names stay. */
function isAddedTwice(base: Side, one: Side, other: Side): boolean {
  return PLACES.some((place) => {
    const elsewhere = markers(one[place].filter((it) => it.includes('@file') && !other[place].includes(it)));
    return elsewhere.some((it) => markers(other[place]).includes(it) && !markers(base[place]).includes(it));
  });
}

/** The markers that a three-way merge of one place gives. */
function mergedMarkers(place: (typeof PLACES)[number], ...sides: Side[]): string[] {
  return [...new Set(sides.flatMap(({ kept }) => kept))].sort().filter((marker) => {
    const [was, own, sent] = sides.map((side) => markers(side[place]).includes(marker));
    return sent === was ? own : sent;
  });
}

function checkFiles(base: Side, receiver: Side, sender: Side, result: Side): void {
  expect(markers(result.files), 'the files').toEqual(mergedMarkers('files', base, receiver, sender));
}

/** A branch has whole files, so it may bring back uncommitted work that both had and the user has dropped. */
function checkBranch(base: Side, user: Side, agent: Side, result: Side): void {
  const has = (found: string[], marker: string) => markers(found).includes(marker);
  const isCertain = (it: string) =>
    has(base.files, it) === has(base.head, it) ||
    has(base.files, it) !== has(agent.files, it) ||
    has(base.files, it) === has(user.files, it);
  const expected = mergedMarkers('files', base, user, agent);
  expect(markers(result.files).filter(isCertain), 'the files').toEqual(expected.filter(isCertain));
}

/** Both have committed one new file, in two versions. One version wins whole, and the files keep the rest. */
function isCommittedTwice(base: Side, one: Side, other: Side): boolean {
  const lines = (side: Side, path: string) => side.head.filter((it) => it.startsWith(`${path}:`)).join();
  const paths = one.head.map((it) => it.split(':')[0]);
  return paths.some((it) => !lines(base, it) && lines(other, it) && lines(other, it) !== lines(one, it));
}

/** `base` is the sender of the last merge, as it was then. */
function checkMerge(base: Side, receiver: Side, sender: Side, result: Side): void {
  const sides = [base, receiver, sender];
  const all = [...new Set(sides.flatMap(({ kept }) => kept))].sort();
  const merged = (place: (typeof PLACES)[number]) => mergedMarkers(place, ...sides);
  checkFiles(base, receiver, sender, result);
  expect(markers(result.head), 'HEAD').toEqual(merged('head'));

  const staged = markers(result.index);
  expect(staged, 'the index has each marker once').toEqual([...new Set(staged)]);
  for (const marker of all) {
    const [inHead, inIndex, inFiles] = PLACES.map((place) => merged(place).includes(marker));
    const [was, own, sent] = sides.map((side) => markers(side.index).includes(marker));
    const [, ownHead, sentHead] = sides.map((side) => markers(side.head).includes(marker));
    // With nothing staged on either side, the index follows HEAD.
    const expected = own === ownHead && sent === sentHead ? inHead : inIndex;
    // The sender's `git add` or `git reset` need not arrive, as long as the file has the change.
    const mayStay = own === was && ownHead === inHead && (inFiles !== inHead || (own && inFiles));
    // The sender has committed a line that the receiver had dropped. Its removal may be staged or not.
    const isTurnedDown = was && !own && inHead && !inFiles;
    if (!mayStay && !isTurnedDown) expect(staged.includes(marker), `${marker} is in the index`).toBe(expected);
  }
  const wasUnclean = markers(sides.flatMap(({ unclean }) => unclean));
  const soiled = markers(result.unclean).filter((it) => it.startsWith('@file') && !wasUnclean.includes(it));
  expect(soiled, 'clean files stay clean').toEqual([]);
}

async function play(start: string[], rounds: Round[], log: string[]): Promise<void> {
  let count = 0;
  const script = (side: string, list: string[]) => {
    const lines = list.map((it) => `side=${side} n=${++count}; ${it}`);
    log.push(...lines);
    return [PRELUDE, ...lines, 'true'].join('\n');
  };
  const p = project(script('user', [START, ...start]));
  const task = await p.task();
  log.push('# the task begins');
  const { tasks, checkpoints } = p.library();
  const choice = { workspace: p.cwd, task: 'fix' };
  const everything = () => [p.cwd, task.path].map((root) => picture(root, { withGit: true }));
  const stateOfWorkspace = () => [p.picture(), p.sh(GIT_STATE)];
  const expectNoDiff = async () =>
    expect(await checkpoints.diff(choice), 'the diff').toMatchObject({ files: [], commits: [], refs: [] });

  let base = observe(p.sh);
  let [user, agent] = [base, base];
  let hasWorked = false;
  const seenByUser = new Set(base.kept);
  /** The refs that the task has made or moved since the last apply. */
  const touched = new Set<string>();
  const attempt = (command: Round['command']) =>
    tasks[command](choice).catch((error) => {
      if (error.code !== 'conflict') throw error;
      log.push(`# ${command}: ${error.message}`);
    });
  const check = (receiver: Side, sender: Side, result: Side, verify: typeof checkMerge) => {
    const sides = Object.entries({ base, receiver, sender, result });
    for (const [name, side] of sides) log.push(`# ${name}: ${PLACES.map((it) => side[it].join(' ')).join(' | ')}`);
    verify(base, receiver, sender, result);
    log.length -= sides.length;
  };
  for (const { command, isUndone, ...work } of rounds) {
    p.sh(script('user', command === 'branch' ? [...work.user, `git add -A; ${COMMIT}`] : work.user));
    task.sh(script('agent', work.agent));
    const earlier = agent;
    [user, agent] = [observe(p.sh), observe(task.sh)];
    // A `git reset` of a rename can end in two copies of a file, whose markers no longer tell them apart.
    if ([user, agent].some(hasCopies) || isAddedTwice(base, user, agent)) return;
    hasWorked ||= work.agent.length > 0;
    for (const [ref, id] of agent.refs) if (earlier.refs.get(ref) !== id) touched.add(ref);
    for (const marker of user.kept) seenByUser.add(marker);

    const onlyInTask = agent.kept.filter((it) => !seenByUser.has(it));
    if (onlyInTask.length > 0) {
      const atRisk = await workAtRisk(createContext(p.w.env), identifySandbox(p.cwd, 'fix'));
      expect(atRisk, `a discard would lose ${onlyInTask}`).not.toEqual([]);
    }

    const before = everything();
    const undone = command === 'apply' && isUndone && stateOfWorkspace();
    const result = await attempt(command);
    if (!result) {
      expect(everything(), 'a conflict changes nothing').toEqual(before);
      expect(hasWorked, 'a conflict takes work on both sides').toBe(true);
      continue;
    }
    log.push(`# ${command}: ${result.outcome} ${result.notes}`);
    const sender = command === 'refresh' ? 0 : 1;
    expect(everything()[sender], 'the sender is unchanged').toEqual(before[sender]);
    (command === 'refresh' ? task : p).sh('git fsck --no-dangling');

    if (command === 'branch') {
      const name = /To take it: git merge (\S+)/.exec(result.notes.join('\n'))?.[1];
      if (!name) return;
      const merging = `git merge -q --no-edit ${name} >&2 && echo clean || git merge --abort; git branch -qD ${name}`;
      if (p.sh(merging) !== 'clean') continue;
      log.push('# merged');
      if (result.notes.some((it) => it.includes('finish with')) && !(await attempt('apply'))) return;
      const merged = observe(p.sh);
      if (hasCopies(merged)) return;
      check(user, agent, merged, checkBranch);
      for (const marker of merged.kept) seenByUser.add(marker);
      base = agent;
      continue;
    }

    const isOverruled = result.notes.some((it) => it.includes('as you once had it'));
    const verify = isOverruled || isCommittedTwice(base, user, agent) ? checkFiles : checkMerge;
    if (command === 'refresh') {
      const refreshed = observe(task.sh);
      check(agent, user, refreshed, verify);
      if (!hasWorked) await expectNoDiff();
      [base, agent] = [user, refreshed];
      continue;
    }
    const applied = observe(p.sh);
    check(user, agent, applied, verify);
    for (const ref of new Set([...user.refs.keys(), ...applied.refs.keys()]))
      if (!touched.has(ref)) expect(applied.refs.get(ref), ref).toBe(user.refs.get(ref));
    if (undone && result.outcome === 'written') {
      log.push('# undo');
      await checkpoints.undo({ workspace: p.cwd });
      expect(stateOfWorkspace(), 'after the undo').toEqual(undone);
      continue;
    }
    expect((await tasks.apply(choice)).outcome, 'a second apply').toBe('nothing');
    await expectNoDiff();
    for (const marker of applied.kept) seenByUser.add(marker);
    touched.clear();
    base = agent;
  }
}

test.for(fc.sample(history, { seed: SEED, numRuns: RUNS }))(
  'applies and refreshes keep the work of both sides, in history %#',
  { timeout: 60_000 },
  async ({ start, rounds }) => {
    const log: string[] = [];
    await play(start, rounds, log).catch((error) => {
      error.message += `\n${log.join('\n')}`;
      throw error;
    });
  },
);
