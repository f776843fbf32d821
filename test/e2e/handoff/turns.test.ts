import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { shellWord } from '../../../src/shared/text.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { lockDir } from '../../../src/store/layout.ts';
import { SANDY, until, world } from '../../lab/index.ts';
import { handoffOnce, handoffs, inside, noticedId, openClaude } from './kit.ts';

it('reaches Claude before its first turn, idle, mid-turn, over a draft and after a dialog', async () => {
  const w = world({ env: { SANDY_HANDOFF_INTERVAL: '0' } });
  const [a, b] = [w.workspace('a'), w.workspace('b')];
  const model = await w.model((turn) => {
    const id = noticedId(turn);
    if (id) return { shell: `echo answer | sandy-handoff reply ${id}` };
    if (turn.afterTool) return { text: 'Done.' };
    return { shell: 'touch /tmp/busy; until [ -e /tmp/go ]; do sleep 0.05; done' };
  });
  await w.sandy(['--pair', b], { cwd: a });
  await inside(w, b, 'true');
  const sendApproved = async (topic) => {
    const id = (await inside(w, a, `echo hello | sandy-handoff send --to b --topic ${topic}`)).stdout.trim();
    return { id, approval: w.sandy(['--handoffs', '--approve', id]) };
  };
  const answered = ({ id }) => handoffOnce(w, id, (one) => one.notified_at && one.answered_at);

  const early = await sendApproved('early');
  expect((await early.approval).stderr).toContain('next launch');
  const claude = await openClaude(w, b);
  await answered(early);
  await claude.waitFor(/Done\./);

  claude.type('half-typed-draft');
  await claude.waitFor(/half-typed-draft/);
  await answered(await sendApproved('draft'));
  expect(claude.screen()).toContain('half-typed-draft');
  expect(model.heard('half-typed-draft')).toBe(false);

  await until(() => model.turns.length === 4 && !/esc to interrupt/.test(claude.screen()));
  claude.press('Enter');
  await inside(w, b, 'for _ in $(seq 400); do [ -e /tmp/busy ] && break; sleep 0.05; done');
  const busy = await sendApproved('busy');
  await handoffOnce(w, busy.id, (one) => one.notified_at || one.reason === 'notice_unknown');
  await inside(w, b, 'touch /tmp/go');
  await answered(busy);

  await until(() => model.turns.length === 7 && !/esc to interrupt/.test(claude.screen()));
  claude.type('/model');
  await claude.waitFor(/\/model/);
  claude.press('Enter');
  await claude.waitFor(/Select model/);
  const dialog = await sendApproved('dialog');
  expect((await dialog.approval).stderr).toContain('dialog open');
  expect(claude.screen()).toMatch(/Select model/);
  expect(model.heard(dialog.id)).toBe(false);
  claude.press('Escape');
  await answered(dialog);
  expect(model.turns.filter((turn) => noticedId(turn))).toHaveLength(4);
});

it('ends a ring of three Claudes that always send', async () => {
  const w = world({ env: { SANDY_HANDOFF_AUTO_TURN: '1', SANDY_HANDOFF_INTERVAL: '0', SANDY_HANDOFF_QUOTA: '2' } });
  const ring = ['a', 'b', 'c'].map((name) => w.workspace(name));
  w.env.SANDY_HANDOFF_PEERS = ring.join();
  const passOn = 'date +%N | sandy-handoff send --to "$(basename "$PWD" | tr abc bca)" --topic ring';
  const model = await w.model((turn) => (noticedId(turn) ? { shell: passOn } : { text: 'Passed on.' }));
  // An earlier launch starts it, so that no sender's quota runs out before a receiver's budget does.
  await inside(w, ring[1], 'true');
  await inside(w, ring[0], passOn);
  await Promise.all([ring[0], ring[2]].map((workspace) => openClaude(w, workspace)));
  await openClaude(w, ring[1]);

  await until(async () => (await handoffs(w)).at(-1).reason === 'turn_quota_spent', { timeoutMs: 60_000 });
  const all = await handoffs(w);
  expect(all.map(({ notified_at }) => notified_at !== null)).toEqual([...Array(6).fill(true), false]);
  expect(model.turns.filter((turn) => noticedId(turn))).toHaveLength(6);
});

it('shows waiting mail at launch, in the status bar and as a terminal notification', async () => {
  const w = world({ env: { SANDY_HANDOFF_INTERVAL: '0' } });
  const [a, b] = [w.workspace('a'), w.workspace('b')];
  await w.model(() => ({ text: 'Unused.' }));
  await w.sandy(['--pair', b], { cwd: a });
  await inside(w, b, 'true');
  const send = async (text) => (await inside(w, a, `echo ${text} | sandy-handoff send --to b --topic t`)).stdout.trim();
  const first = await send('one');

  // `script` keeps the raw bytes, which a screen does not show.
  const record = join(w.root, 'terminal-bytes');
  const claude = w.terminalProgram(['script', '-qfc', `exec ${SANDY.map(shellWord).join(' ')}`, record], {
    cwd: b,
    columns: 200,
  });
  w.defer(async () => {
    // It passes SIGTERM on, but not the SIGHUP of a closed window.
    process.kill(claude.pid, 'SIGTERM');
    await until(() => !existsSync(lockDir(w.sandyHome, identifySandbox(b).id)));
  });
  await claude.waitFor(/handoffs waiting: 1/, 60_000);
  expect(readFileSync(record, 'utf8')).toContain(`--show ${first.slice(0, 8)}`);
  const second = await send('two');
  await claude.waitFor(/handoffs waiting: 2/);
  expect(readFileSync(record, 'utf8')).toContain(
    `\x1b]9;sandy: A handoff from ${a} is waiting. See: sandy --handoffs --show ${second.slice(0, 8)}\x07`,
  );
  for (const id of [first, second]) await w.sandy(['--handoffs', '--reject', id]);
  await until(() => !claude.screen().includes('handoffs waiting'));
});
