// Reading a sandbox's diff in the dashboard, and then applying, undoing or discarding the work.
import { isDeepStrictEqual } from 'node:util';
import { stopSandbox } from '../../api/background/stop.ts';
import { diff } from '../../api/checkpoints/inspect.ts';
import { applyTask, discardTask, NOTHING_AT_RISK, workAtRisk } from '../../api/checkpoints/tasks.ts';
import { undo } from '../../api/checkpoints/undo.ts';
import type { Consent } from '../../api/checkpoints/write.ts';
import type { ChangeResult } from '../../checkpoints/change-types.ts';
import { summarise } from '../../checkpoints/summary.ts';
import { printable } from '../../shared/text.ts';
import { commandFor } from '../../store/identity.ts';
import { planLines } from '../change-plan.ts';
import { readableLines } from '../patch-text.ts';
import type { Style } from '../terminal/styles.ts';
import type { Scene } from './actions.ts';
import { nameOf } from './list-view.ts';

/** Wrapping more would stall the screen. */
const MAX_LINES = 20_000;
const MAX_LINE_CHARACTERS = 2000;

export async function review(scene: Scene): Promise<string | undefined> {
  const { context, screen, signal, row, sandbox } = scene;
  screen.say('Reading the diff…');
  const found = await diff(context, sandbox, { paths: [] }, signal);
  const lines = readableLines(found.patch);
  const shown = lines.slice(0, MAX_LINES);
  const isCut = lines.length > MAX_LINES || shown.some(({ text }) => text.length > MAX_LINE_CHARACTERS);
  const summary = summarise({ ...found, files: [] }).map(printable);
  const quote = [...summary, ...shown.map(({ text }) => text.slice(0, MAX_LINE_CHARACTERS))];
  const page = {
    title: `The ${row.task ? 'work of' : 'latest run in'} ${nameOf(row)}`,
    notes:
      quote.length === 0
        ? ['Nothing has changed.']
        : isCut
          ? [`This is cut short. For all of it: ${commandFor(sandbox)} --diff`]
          : [],
    quote,
    styleOf: (index: number): Style | undefined => shown[index - summary.length]?.style,
  };
  // Under a live agent each undo goes back one more turn, so the diff shrinks with it.
  const turn = row.state !== 'stopped';
  const u = turn ? 'undo the last turn' : 'undo';
  const choice = await screen.read(page, row.task ? { a: 'apply', u, x: 'discard' } : { u });
  if (choice) screen.say('Making a plan…');
  if (choice === 'x') return discard(scene);
  if (choice === 'u')
    return told(await undo(context, sandbox, { paths: [], turn }, consentTo(scene, 'Undo this in')), 'Undone');
  return choice && told(await applyTask(context, sandbox, [], consentTo(scene, 'Apply this from')), 'Applied');
}

function consentTo({ screen, signal, row }: Scene, question: string): Consent {
  return {
    signal,
    acceptsProtected: true,
    confirm: async (plan) =>
      (await screen.confirm({
        title: `${question} ${nameOf(row)}?`,
        quote: planLines(plan, MAX_LINES).map(printable),
      })) &&
      (plan.protected.length === 0 ||
        screen.confirm({
          title: 'Take the protected paths too?',
          notes: ['Programs on the host may run what they say. With no, nothing is changed.'],
          quote: plan.protected.map(({ path, reason }) => printable(`${path} ${reason}`)),
        })),
  };
}

function told({ outcome }: ChangeResult, done: string): string {
  return outcome === 'written' ? `${done}.` : 'Nothing was changed.';
}

async function discard({ context, screen, signal, row, sandbox }: Scene): Promise<string> {
  const agrees = (lost: string[], stops: boolean): Promise<boolean> =>
    screen.confirm({
      title: `Discard ${nameOf(row)}?`,
      notes: [
        `${stops ? 'Its agent is ended, and its' : 'Its'} copy and conversations are removed.`,
        lost.length > 0 ? 'Only the task has this work, which would be lost:' : NOTHING_AT_RISK,
      ],
      quote: lost.map(printable),
    });
  const isLive = row.state !== 'stopped';
  const agreed = isLive ? await workAtRisk(context, sandbox, signal) : undefined;
  if (agreed && !(await agrees(agreed, true))) return 'Nothing was changed.';
  if (agreed) await stopSandbox(context, sandbox);
  // The agent may have done more before it ended.
  const decide = async (lost: string[]): Promise<boolean> => isDeepStrictEqual(lost, agreed) || agrees(lost, false);
  return (await discardTask(context, sandbox, decide, signal)) ? `Discarded ${nameOf(row)}.` : 'The task stays.';
}
