import { expect, test } from 'vitest';
import { openHistory } from '../../../src/api/checkpoints/open.ts';
import { markTurn } from '../../../src/checkpoints/turns.ts';
import { planUndo } from '../../../src/checkpoints/undo.ts';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { project } from './kit.ts';

function turnsOf(p) {
  const mark = (it) =>
    openHistory(createContext({ ...p.w.env }), identifySandbox(p.cwd), (history) => markTurn(history, it));
  return async (work: string) => {
    const from = await mark({ kind: 'before' });
    p.sh(work);
    await mark({ kind: 'after', from });
  };
}

test('--turn passes over turns that changed nothing, and a plain undo takes back the whole run', async () => {
  const p = project();
  const turn = turnsOf(p);
  await p.run(async () => {
    for (const work of ['touch one', 'echo two >a.txt; git commit -qam Two', 'git status']) await turn(work);
  });
  expect((await p.sandy('--undo', '--dry-run')).stdout).toMatch(/Undo the run.*M a\.txt.*D one/s);
  expect((await p.sandy('--undo', '--turn', '--yes')).stdout).toMatch(/Undo the turn.*drop commit/s);
  expect(p.sh('git log --format=%s; git status -s')).toBe('First\n?? one');
  await p.sandy('--undo', '--turn', '--yes');
  expect(p.sh('git status -s')).toBe('');
  expect(await p.sandy('--undo', '--turn', '--yes')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('No turn'),
  });
});

test('an undo says so when it takes back only the part of a run that followed an undone turn', async () => {
  const p = project();
  const turn = turnsOf(p);
  await p.run(async () => {
    for (const work of ['touch one', 'touch two']) await turn(work);
    // The command would take this run, which has no supervisor, for one that crashed.
    await openHistory(createContext({ ...p.w.env }), identifySandbox(p.cwd), async (history) =>
      history.write(await planUndo(history, { paths: [], turn: true })),
    );
    await turn('touch three');
  });
  expect(p.said.at(-1)).toMatch(/To take it back: sandy .*--undo --from 1$/);
  await p.run('true');

  expect((await p.sandy('--undo', '--yes')).stdout).toMatch(/^Undo the part of a run.*earlier stays.*add --from 1\./s);
  expect(p.sh('git status -s')).toBe('?? one');
  expect((await p.sandy('--undo', '--from', '1', '--yes')).stdout).not.toContain('earlier stays');
  expect(p.sh('git status -s')).toBe('');
});

test('the undo of a whole run names what changed outside its turns, and --turn keeps that', async () => {
  const p = project();
  const turn = turnsOf(p);
  await p.run(async () => {
    p.sh('touch before');
    await turn('touch one');
    p.sh('touch between');
    await turn('touch two');
    p.sh('touch after');
  });
  for (const more of [[], ['--from', '1']])
    expect((await p.sandy('--undo', '--dry-run', ...more)).stdout).toContain('may be yours: after, before, between\n');
  expect((await p.sandy('--undo', '--dry-run', 'one')).stdout).not.toContain('yours');
  for (const name of ['two', 'one'])
    expect((await p.sandy('--undo', '--turn', '--yes')).stdout).toMatch(new RegExp(`D ${name}\nUndone`));
  expect(p.sh('git status -s')).toBe('?? after\n?? before\n?? between');
});

test('the plan names what changed outside the turns of a run, also once they are undone', async () => {
  const p = project();
  const turn = turnsOf(p);
  const open = (use) => openHistory(createContext({ ...p.w.env }), identifySandbox(p.cwd), use);
  let liveNotes: unknown;
  await p.run(async () => {
    p.sh('touch before');
    await turn('echo agent >>a.txt');
    await open(async (history) => {
      const planned = await planUndo(history, { paths: [], turn: true });
      await history.write(planned);
      await planned.afterwards();
    });
    p.sh('touch after');
    liveNotes = await open(async (history) => {
      const live = Object.create(history, { isLive: { value: true } });
      return (await planUndo(live, { paths: [], from: 1 })).plan.notes;
    });
  });
  expect(liveNotes).toContainEqual(expect.stringMatching(/may be yours: after, before$/));
  expect((await p.sandy('--undo', '--dry-run')).stdout).toContain('may be yours: after\n');
  const { stdout } = await p.sandy('--undo', '--dry-run', '--from', '1');
  expect(stdout).toContain('may be yours: after, before\n');
  expect(stdout).not.toContain('--turn');
});

test("what an undone turn changed is not named as the user's", async () => {
  const p = project();
  const turn = turnsOf(p);
  await p.run(async () => {
    for (const work of ['echo one >new', 'echo two >>new']) await turn(work);
  });
  await p.sandy('--undo', '--turn', '--yes');
  expect((await p.sandy('--undo', '--dry-run', '--from', '1')).stdout).toMatch(/D new\n$/);
});

test.each([[[]], [['--turn']], [['--from', '3']]])(
  'the turns of undo %j count again once it is taken back',
  async (how) => {
    const p = project();
    const turn = turnsOf(p);
    await p.run(() => turn('touch earlier'));
    await p.run(async () => {
      await turn('touch one');
      p.sh('touch mine');
      await turn('touch two');
    });
    const nextTurn = async () => (await p.sandy('--undo', '--turn', '--dry-run')).stdout.match(/D (\w+)/)?.[1];
    await p.sandy('--undo', '--yes', ...how);
    const further = await nextTurn();
    expect(further).not.toBe('two');
    await p.run(() => turn('git status'));

    await p.sandy('--undo', '--yes');
    expect(await nextTurn()).toBe('two');
    expect((await p.sandy('--diff', '--turn', '--stat')).stdout).toContain('two');
    await p.sandy('--undo', '--yes');
    expect(await nextTurn()).toBe(further);

    await p.sandy('--undo', '--yes');
    for (let count = 0; count < 2; count++) await p.sandy('--undo', '--turn', '--yes');
    expect(p.sh('git status -s')).toBe('?? earlier\n?? mine');
  },
);

test('an undo from a checkpoint in the middle of a run leaves the turns before it', async () => {
  const p = project();
  const turn = turnsOf(p);
  await p.run(async () => {
    for (const work of ['touch one', 'touch two']) await turn(work);
  });
  await p.sandy('--undo', '--from', '2', '--yes');
  expect(p.sh('git status -s')).toBe('?? one');
  expect((await p.sandy('--undo', '--turn', '--yes')).stdout).toContain('D one');
});

test('no number or size of turns pushes out an earlier run or a saved checkpoint', async () => {
  const p = project();
  p.w.env.SANDY_CHECKPOINTS_SIZE = '4m';
  const turn = turnsOf(p);
  await p.run('rm list.txt');
  await p.run(async () => {
    await turn('echo kept >a.txt');
    expect((await p.sandy('--save-checkpoint')).stdout).toBe('Saved as checkpoint 3.\n');
    for (let count = 0; count < 35; count++) await turn(`head -c ${count < 25 ? 10 : 600_000} /dev/urandom >noise`);
  });
  const ids = (await p.library().checkpoints.list({ workspace: p.cwd })).map(({ id }) => id);
  expect([ids.slice(0, 3), ids.length < 35]).toEqual([[1, 2, 3], true]);
  await p.sandy('--undo', '--from', '1', '--yes');
  expect(p.sh('git status -s')).toBe('');
});

test.each([
  ['--from', [], ['--from', '2'], '2', '1'],
  ['--turn', [['--turn']], ['--turn'], '1', ''],
  ['a partial undo', [['--turn', 'x', 'y']], [], '1', '1\n2'],
])('at a conflict with %s, the hint takes back the same for the other paths', async (_name, undos, flags, line, x) => {
  const p = project();
  const turn = turnsOf(p);
  p.sh('touch x y');
  await p.run(async () => {
    for (const count of [1, 2]) await turn(`echo ${count} | tee -a x y`);
  });
  for (const args of undos) await p.sandy('--undo', '--yes', ...args);
  p.sh(`sed -i s/${line}/mine/ y`);
  const { stderr } = await p.sandy('--undo', '--yes', ...flags);
  const hinted = stderr.match(/name it: sandy (.*) PATH…/)?.[1]?.split(' ') ?? [];
  expect(await p.sandy(...hinted, 'x', '--yes')).toMatchObject({ code: 0 });
  expect(p.sh('cat x')).toBe(x);
});
