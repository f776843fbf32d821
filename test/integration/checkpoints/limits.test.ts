import { expect, test } from 'vitest';
import { openHistory } from '../../../src/api/checkpoints/open.ts';
import { pruneIfDue } from '../../../src/checkpoints/prune.ts';
import { markTurn, turnOperations } from '../../../src/checkpoints/turns.ts';
import { createContext } from '../../../src/host/context.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { project } from './kit.ts';

const inHistory = (p, work) => openHistory(createContext({ ...p.w.env }), identifySandbox(p.cwd), work);

test('at the 201st checkpoint the oldest go, down to 150', async () => {
  const p = project('echo one >a.txt');
  const idsAfter = (count: number) =>
    inHistory(p, async (history) => {
      const { tree } = await history.snapshot();
      const first = history.record(tree, 'saved');
      const { checkpoints } = history.timeline;
      while (checkpoints.length < count) checkpoints.push({ ...first, id: checkpoints.length + 1 });
      await history.save();
      await pruneIfDue(history);
    }).then(() => inHistory(p, async ({ timeline }) => timeline.checkpoints.map(({ id }) => id)));
  expect(await idsAfter(200)).toHaveLength(200);
  const ids = await idsAfter(201);
  expect([ids.length, ids[0], ids.at(-1)]).toEqual([150, 52, 201]);
});

test('the newest 30 turns can be undone one by one', async () => {
  const p = project('echo one >a.txt');
  await p.run(() =>
    inHistory(p, async (history) => {
      const ends = [];
      for (let turn = 0; turn < 31; turn++) {
        p.w.write('app/a.txt', `turn ${turn}`);
        ends.push(await markTurn(history, { kind: 'after' }));
      }
      expect(turnOperations(history).map(({ to }) => to)).toEqual(ends.slice(1));
    }),
  );
});

test('a checkpoint skips what lies over 100 directories deep, and an ignored file of over 10 MiB, and names both', async () => {
  const deep = Array(100).fill('d').join('/');
  const p = project(`git init -q; echo '*.bin' >.gitignore; truncate -s 10M fits.bin; truncate -s 10485761 large.bin
    mkdir -p ${deep}/more; touch ${deep}/file ${deep}/more/file`);
  await p.run(`rm ${deep}/file fits.bin`);
  expect(p.said[0]).toContain(`Checkpoints skip ${deep}/more/, large.bin, so`);
  await p.sandy('--undo', '--yes');
  expect(p.sh(`ls ${deep}/file fits.bin`)).toBe(`${deep}/file\nfits.bin`);
});

test('of 1,001 new commits 1,000 are listed, which is said, and an undo takes back all', async () => {
  const p = project();
  await p.run(`for n in $(seq 1001); do
      printf 'commit refs/heads/work\\ncommitter A <a@example.com> %d +0000\\ndata 0\\n' $n
    done | git fast-import --quiet`);
  expect(p.said.at(-1)).toContain('Commits: at least 1000 new');
  const { stdout } = await p.sandy('--undo', '--dry-run');
  expect(stdout.match(/drop commit/g)).toHaveLength(1000);
  expect(stdout).toContain('Only the newest 1000 commits are listed.');
  await p.sandy('--undo', '--yes');
  expect(p.sh('git rev-list --count --all')).toBe('1');
});
