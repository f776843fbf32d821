import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NATIVE, on } from '../../lab/engines.ts';
import { until, world } from '../../lab/index.ts';
import { handoffs, inside, noticedId } from '../handoff/kit.ts';
import { CODEX, GEMINI, GROK, MODELS, OPENCODE, openAgent, pressEnterUntil } from './kit.ts';

// Claude's cases are in handoff/turns.test.ts.
const CASES = [
  { ...CODEX, opens: '/model', dialog: /Select Model/, keepsDraft: true },
  { ...GEMINI, opens: '/model', dialog: /Select Model/, keepsDraft: false },
  { ...OPENCODE, opens: '/models', dialog: /Select model/, keepsDraft: true },
  { ...GROK, opens: '/settings', dialog: /Appearance/, keepsDraft: false },
];

test.for(CASES)(
  '$name answers before its first turn, idle, over a draft, mid-turn and after a dialog',
  { timeout: 240_000 },
  async (agent) => {
    const w = on(NATIVE, world({ env: { ...MODELS, SANDY_HANDOFF_INTERVAL: '0' } }));
    const [a, b] = [w.workspace('a'), w.workspace('b')];
    const model = await w.model((turn) => {
      const id = noticedId(turn);
      if (id) return { shell: `echo answer | sandy-handoff reply ${id}` };
      if (turn.afterTool || !turn.input.includes('half-typed-draft')) return { text: 'Done.' };
      w.write(join(b, 'busy'), '');
      return until(() => existsSync(join(b, 'go'))).then(() => ({ text: 'Done.' }));
    });
    await w.sandy(['--pair', b], { cwd: a });
    const terminal = await openAgent(w, b, agent);
    const send = async (topic) => {
      // The sender is on Docker and the receiver is native.
      const sent = await inside(w, a, `echo hello | sandy-handoff send --to b --topic ${topic}`, {
        env: { SANDY_ENGINE: 'docker' },
      });
      const id = sent.stdout.trim();
      return { id, said: (await w.sandy(['--handoffs', '--approve', id])).stderr };
    };
    const answered = async ({ id }) => {
      let last: unknown;
      const probe = async () => {
        const one = (await handoffs(w)).find((handoff) => handoff.id === id);
        last = one;
        return one.notified_at && one.answered_at && !/esc (to )?(interrupt|cancel)|\[stop\]/.test(terminal.screen());
      };
      await until(probe, { timeoutMs: 45_000, describe: () => `${JSON.stringify(last)}\n${terminal.screen()}` });
    };

    await answered(await send('early'));
    await terminal.waitFor(/Done\./);
    await answered(await send('idle'));

    terminal.type('half-typed-draft');
    await terminal.waitFor(/half-typed-draft/);
    const overDraft = await send('draft');
    if (agent.keepsDraft) await answered(overDraft);
    else {
      expect(overDraft.said).toContain('draft');
      expect(model.heard(overDraft.id)).toBe(false);
    }
    expect(terminal.screen()).toContain('half-typed-draft');
    expect(model.heard('half-typed-draft')).toBe(false);

    await pressEnterUntil(terminal, () => existsSync(join(b, 'busy')));
    const midTurn = await send('busy');
    w.write(join(b, 'go'), '');
    await answered(overDraft);
    await answered(midTurn);

    terminal.type(agent.opens);
    await terminal.waitFor(new RegExp(agent.opens));
    await pressEnterUntil(terminal, () => agent.dialog.test(terminal.screen()));
    const overDialog = await send('dialog');
    expect(overDialog.said, terminal.screen()).toContain('dialog open');
    expect(terminal.screen()).toMatch(agent.dialog);
    expect(model.heard(overDialog.id)).toBe(false);
    terminal.press('Escape');
    await answered(overDialog);
    expect(model.turns.filter((turn) => noticedId(turn))).toHaveLength(5);
  },
);
