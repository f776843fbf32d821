import { expect, test } from 'vitest';
import { NATIVE, on, world } from '../../lab/index.ts';
import { background } from '../activity/kit.ts';
import { handoffs, inside, noticedId } from '../handoff/kit.ts';
import { about, PEER, peer, recordingInbox } from './kit.ts';

test('an agent answers, to one of several targets, and a long wait returns that', async () => {
  const w = on(NATIVE, world());
  const [live, stopped, plain] = ['live', 'stopped', 'plain'].map((name) => w.workspace(name));
  await w.model((turn) => {
    const id = noticedId(turn);
    return id && !turn.afterTool
      ? { shell: `sandy-handoff read ${id} --raw | tr a-z A-Z | sandy-handoff reply ${id}` }
      : { text: 'Done' };
  });
  await w.sandy(['--pair', stopped], { cwd: live });
  await inside(w, stopped, 'true');
  w.env.SANDY_HANDOFF_QUOTA = '1';
  await background(w, live);
  const host = await recordingInbox(w, 'Worker');
  await w.spawn(['--exec', 'sh', '-c', 'echo up; cat'], { cwd: plain }).waitFor(/^up/);
  expect(await peer(w, ['list', '--agent', 'sandy'])).toMatchObject({
    sessions: [{ cwd: live }],
    unreachable: [{ name: `sandy:${plain}`, reason: 'handoff_off' }],
  });
  expect((await w.run([...PEER, 'list'])).stdout).toContain(
    `sandy:${plain} cannot be reached now. It was launched with handoff off.`,
  );

  const ask = ['send', '--to', `sandy:${live}`, '--wait-for', 'answered', '--wait-timeout', '3600'];
  expect(await peer(w, [...ask, 'first'])).toMatchObject({
    code: 0,
    answer: { status: 'answered', body: 'FIRST' },
    sandbox: { answered: true },
  });
  expect((await w.run([...PEER, ...ask, 'second'])).stdout).toContain('| SECOND');
  expect(
    (await peer(w, ['send', '--to', `sandy:${live}`, '--wait-for', 'acknowledged', '--wait-timeout', '61', 'x'])).code,
  ).toBe(2);
  expect(await peer(w, ['send', '--to', 'worker', '--wait-for', 'answered', 'x'])).toMatchObject({
    code: 1,
    reason: 'evidence_unsupported',
  });

  expect((await peer(w, ['send', '--to', `sandy:${live}`, '--to', `sandy:${live}/`, 'x'])).error).toContain('twice');
  const targets = [`sandy:${live}`, `sandy:${plain}`, 'worker', `sandy:${stopped}`];
  const { code, results } = await peer(w, ['send', ...targets.flatMap((to) => ['--to', to])], { input: 'third' });
  expect([code, results]).toMatchObject([1, targets.map((to, index) => ({ to, ok: index !== 1 }))]);
  const ids = results.flatMap(({ handoff }) => handoff?.correlationId ?? []);
  expect([new Set(ids).size, await host.messages()]).toEqual([3, [expect.stringContaining('third')]]);
  const wait = (id: string, seconds: string) =>
    peer(w, about('wait', id, '--wait-for', 'answered', '--wait-timeout', seconds));
  expect(await wait(ids[0], '90')).toMatchObject({ code: 0, answer: { body: 'THIRD' } });
  expect(await wait(ids[2], '1')).toMatchObject({ code: 1, answer: { status: 'timed_out' } });
  expect((await handoffs(w)).filter(({ to }) => to === 'operator').map(({ reason }) => reason)).toEqual([
    null,
    null,
    null,
  ]);
});
