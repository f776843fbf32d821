import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { DUMMY_KEYS, until, world } from '../../lab/index.ts';
import { handoffOnce, handoffs, inside, noticedId, openClaude } from './kit.ts';

const KEY = DUMMY_KEYS.ANTHROPIC_API_KEY;
const TOPIC = 'topic-5be1';
const QUESTION = 'question-7f3a: which port does the service use?';
const ANSWER = 'answer-91c4: port 8042';

it('carries a handoff and its handback between two real Claude Codes', async () => {
  const w = world({ env: { SANDY_HANDOFF_INTERVAL: '0' } });
  const a = w.workspace('dev/asker', { files: { 'question.md': `${QUESTION}\n` } });
  const b = w.workspace('dev/helper', { files: { 'answer.md': `${ANSWER}\n` } });
  const modelOfA = await w.model((turn) => {
    if (turn.afterTool) return { text: 'A is done.' };
    const id = noticedId(turn);
    if (id) return { shell: `sandy-handoff read ${id} && sandy-handoff ack ${id}` };
    return { shell: `sandy-handoff send --to helper --topic ${TOPIC} --action answer question.md` };
  });
  let asked = '';
  let heardBeforeRead = '';
  const modelOfB = await w.model((turn) => {
    if (turn.input.includes(QUESTION)) return { shell: `sandy-handoff reply ${asked} answer.md` };
    if (turn.afterTool) return { text: 'B is done.' };
    asked = noticedId(turn) ?? '';
    heardBeforeRead = modelOfB.requests.map(({ body }) => body).join();
    return { shell: `sandy-handoff read ${asked}` };
  });
  const [inA, inB] = await Promise.all([
    openClaude(w, a, { ...modelOfA.env, SANDY_HANDOFF_PEERS: '~/dev/helper/' }),
    openClaude(w, b, { ...modelOfB.env, SANDY_HANDOFF_PEERS: a }),
  ]);

  inA.type('Ask the helper.');
  await inA.waitFor(/Ask the helper\./);
  inA.press('Enter');
  await inA.waitFor(/A is done\./);
  const [{ id, ...stored }] = await handoffs(w);
  expect(stored).toMatchObject({ from: a, to: b, hop: 1, stored_at: expect.any(String), notified_at: null });
  expect(modelOfA.turns.at(-1)?.input).toContain(id);
  await inB.waitFor(/handoffs waiting: 1/);

  const look = await inside(
    w,
    b,
    `cd ~/handoff/inbox/${id} && ls && cat manifest.json >&2 && ! touch x ../x 2>/dev/null`,
  );
  expect(look).toMatchObject({ code: 0, stdout: `handoff_${TOPIC}.md\nmanifest.json\n` });
  const marker = JSON.parse((await inside(w, a, 'cat /etc/sandy-session.json')).stdout);
  expect(JSON.parse(look.stderr)).toMatchObject({ from_workspace: a, from_session_nonce: marker.session_nonce });
  expect(modelOfB.turns).toEqual([]);
  expect(modelOfB.heard(id)).toBe(false);

  const approvals = await Promise.all([1, 2].map(() => w.sandy(['--handoffs', '--approve', id.slice(0, 8)])));
  expect(approvals.map(({ code }) => code)).toEqual([0, 0]);
  await inB.waitFor(/B is done\./);
  expect(heardBeforeRead).toContain(id);
  for (const piece of [...QUESTION.split(': '), TOPIC]) expect(heardBeforeRead).not.toContain(piece);
  expect(modelOfB.heard(`| ${QUESTION}`)).toBe(true);

  const { answered_by: handback } = await handoffOnce(w, id, (one) => one.notified_at && one.answered_at);
  expect((await handoffs(w))[1]).toMatchObject({ id: handback, kind: 'handback', to: a, hop: 2, in_reply_to: id });
  expect(modelOfA.heard(ANSWER)).toBe(false);
  await w.sandy(['--handoffs', '--approve', handback]);
  await handoffOnce(w, handback, (one) => one.acknowledged_at);
  await until(() => modelOfA.heard(`| ${ANSWER}`));

  const third = await inside(w, a, `echo thanks | sandy-handoff reply ${handback}`);
  expect(third.stderr).toContain('beyond hop 2');
  expect((await handoffs(w))[2]).toMatchObject({ hop: 3, reason: 'hop_limit', stored_at: expect.any(String) });
  expect((await w.sandy(['--handoffs', '--approve', third.stdout.trim()])).code).toBe(1);

  for (const model of [modelOfA, modelOfB]) {
    const keys = model.requests.filter(({ body }) => body !== '').map(({ headers }) => headers['x-api-key']);
    expect(new Set(keys)).toEqual(new Set([KEY]));
  }
  // The key goes in on stdin and stays out of every command line, so the search cannot find itself.
  const search = `IFS= read -r key; grep -rlsaF -D skip -f <(printf '%s\\n' "$key") ~ /tmp /etc /run /opt/sandy /proc/[0-9]*/{environ,cmdline}`;
  for (const workspace of [a, b]) {
    expect((await inside(w, workspace, search, { input: `${KEY}\n` })).stdout).toBe('');
    expect((await inside(w, workspace, search, { input: `${id}\n` })).stdout).toContain('/handoff/status/');
    const container = (
      await w.run(['docker', 'ps', '-q', '--filter', `name=${identifySandbox(workspace).id}`])
    ).stdout.trim();
    const inspected = await w.run(['docker', 'inspect', container]);
    expect(inspected.stdout).toContain(workspace);
    expect(inspected.stdout).not.toContain(KEY);
  }
  const kept = readdirSync(w.sandyHome, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  expect(kept.filter(({ parentPath, name }) => readFileSync(join(parentPath, name)).includes(KEY))).toEqual([]);
  expect(modelOfB.turns.filter((turn) => noticedId(turn))).toHaveLength(1);
});
