// Shows the plan of an undo, an apply or a refresh, and asks for it.
import type { Consent } from '../api/checkpoints/write.ts';
import type { ChangePlan, ChangeResult } from '../checkpoints/change-types.ts';
import { isEmpty } from '../checkpoints/changes.ts';
import { describeGitPart, describeRef, isCutShort, MAX_COMMITS } from '../checkpoints/summary.ts';
import type { Context } from '../host/context.ts';
import { SandyError } from '../shared/errors.ts';
import { printable } from '../shared/text.ts';
import type { Invocation } from './flags.ts';
import { canAsk, confirm } from './prompt.ts';

const MAX_LINES = 100;
const LETTERS = { added: 'A', modified: 'M', deleted: 'D' };

export function consentFrom({ flags }: Invocation): Consent {
  const [dryRun, isSure, accepts] = ['--dry-run', '--yes', '--accept-protected'].map((name) => flags.has(name));
  const ask = async (plan: ChangePlan): Promise<boolean> => {
    if (!canAsk())
      throw new SandyError('no_terminal', 'There is no terminal to confirm this on.', 'To go ahead, pass --yes.');
    if (!(await confirm('Go ahead?'))) return false;
    return (
      accepts ||
      plan.protected.length === 0 ||
      confirm('Programs on the host may run what the protected paths say. Take those too?')
    );
  };
  return {
    dryRun,
    acceptsProtected: accepts || (!isSure && canAsk()),
    show: (plan) =>
      process.stdout.write(
        planLines(plan, dryRun ? Number.POSITIVE_INFINITY : MAX_LINES)
          .map((line) => `${printable(line)}\n`)
          .join(''),
      ),
    confirm: isSure ? undefined : ask,
  };
}

/** Says how it ended, and gives the exit status. */
export function report(
  { log }: Context,
  { outcome }: ChangeResult,
  texts: Record<'written' | 'nothing', string>,
): number {
  if (outcome === 'written' || outcome === 'nothing') process.stdout.write(`${texts[outcome]}\n`);
  if (outcome === 'declined') log.info('Nothing was changed.');
  return 0;
}

export function planLines(plan: ChangePlan, max: number): string[] {
  const capped = (lines: string[]): string[] =>
    lines.length > max ? [...lines.slice(0, max), `and ${lines.length - max} more, which --dry-run lists`] : lines;
  const commit = (verb: string) => (it: ChangePlan['commits'][number]) =>
    `${verb} ${it.id.slice(0, 10)} ${it.subject} (${it.author})${it.repository && ` in ${it.repository}`}`;
  const section = (heading: string, lines: string[]): string[] =>
    lines.length > 0 ? [heading, ...lines.map((line) => `  ${line}`)] : [];
  const changes = [
    plan.files.map(
      ({ status, path, hostTool }) => `${LETTERS[status]} ${path}${hostTool ? ` (read by ${hostTool})` : ''}`,
    ),
    plan.commits.map(commit('add commit')),
    plan.droppedCommits.map(commit('drop commit')),
    plan.refs.map(describeRef),
    plan.git.map(describeGitPart),
  ];
  return [
    ...section(`${plan.title}:`, isEmpty(plan) ? [] : changes.flatMap(capped)),
    ...section(
      'Protected:',
      plan.protected.map(({ path, reason }) => `${path} ${reason}`),
    ),
    ...section('Changed only in commits or the index, so --diff has no patch for it:', capped(plan.onlyInGit)),
    ...section('Not included, since no checkpoint covers it:', capped(plan.uncovered)),
    ...([plan.commits, plan.droppedCommits].some(isCutShort)
      ? [`Only the newest ${MAX_COMMITS} commits are listed. Any older ones are part of this too.`]
      : []),
    ...capped(plan.notes),
  ];
}
