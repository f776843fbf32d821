// A protected file can have uncommitted edits, which the user made on the host. Git cannot take them off the disk.
import { type CommandLine, hasOption, operands } from './command-line.ts';
import { askHere, type Invocation, programOf } from './invocation.ts';

/**
 * How a command meets such edits.
 * - `keeps`: it never writes an edited file, so git may see them, and refuses what it would refuse on the host.
 * - `stashes`, `discards`: it takes them away. From then on they are held, and git no longer sees them.
 * - `ignores`: it might write one, so they are hidden from git while it runs.
 */
export type Treatment = 'keeps' | 'stashes' | 'discards' | 'ignores';

export function treatmentOf(invocation: Invocation): Treatment {
  const { line } = invocation;
  const { verb } = line;
  if (autostashes(invocation)) return 'ignores';
  if (verb === 'stash') return isWholeStash(line) ? 'stashes' : 'ignores';
  if (verb === 'reset') return hasOption(line, '--hard') ? 'discards' : 'keeps';
  if (verb === 'rebase') return hasOption(line, '--abort', '--skip') ? 'ignores' : 'keeps';
  if (verb === 'restore' && hasOption(line, '-S', '--staged') && !hasOption(line, '-W', '--worktree')) return 'keeps';
  if (pathCheckout(invocation)) return 'discards';
  if (verb !== 'checkout' && verb !== 'switch') return ['cherry-pick', 'revert'].includes(verb) ? 'keeps' : 'ignores';
  if (hasOption(line, '-f', '--force', '--discard-changes')) return 'discards';
  return hasOption(line, '-m', '--merge') ? 'ignores' : 'keeps';
}

export function autostashes(invocation: Invocation): boolean {
  const { line } = invocation;
  const sections = { rebase: ['rebase'], merge: ['merge'], pull: ['pull', 'rebase', 'merge'] }[line.verb];
  if (!sections || hasOption(line, '--no-autostash', '--continue', '--abort', '--skip', '--quit')) return false;
  const isOn = (section: string): boolean =>
    askHere(programOf(invocation), line, 'config', '--bool', `${section}.autoStash`) === 'true';
  return hasOption(line, '--autostash') || sections.some(isOn);
}

/** For `git restore` and `git checkout PATH…`. With no `source` the files come from the index. */
export function pathCheckout(invocation: Invocation): { source?: string; pathspecs: string[] } | undefined {
  const { line } = invocation;
  const { verb, args } = line;
  if (verb === 'restore') {
    const at = args.findIndex((arg) => arg === '-s' || arg === '--source');
    const source = at < 0 ? args.find((arg) => arg.startsWith('--source='))?.replace(/^.*?=/, '') : args[at + 1];
    const pathspecs = operands({ ...line, args: args.filter((_, index) => at < 0 || index !== at + 1) });
    return { source: source ?? (hasOption(line, '-S', '--staged') ? 'HEAD' : undefined), pathspecs };
  }
  if (verb !== 'checkout' || hasOption(line, '-b', '-B', '--orphan', '--no-track')) return undefined;
  const ask = (...query: string[]): string | undefined => askHere(programOf(invocation), line, ...query);
  const [first, ...rest] = operands(line);
  if (!first) return undefined;
  const isFirstAPath = args.indexOf('--') >= 0 && args.indexOf('--') < args.indexOf(first);
  if (!isFirstAPath && ask('rev-parse', '--verify', '--quiet', `${first}^{tree}`))
    return rest.length > 0 ? { source: first, pathspecs: rest } : undefined;
  // A name that is neither may be a remote's branch.
  return ask('ls-files', '--', first) ? { pathspecs: [first, ...rest] } : undefined;
}

export function stashAction({ verb, args: [first] }: CommandLine): string | undefined {
  if (verb !== 'stash') return undefined;
  return first && !first.startsWith('-') ? first : 'push';
}

function isWholeStash(line: CommandLine): boolean {
  const action = stashAction(line);
  const words = line.args.filter((_, index) => !/^(-[a-z]*m|--message)$/.test(line.args[index - 1] ?? ''));
  const namesPaths = action === 'push' && operands({ ...line, args: words }).some((word) => word !== 'push');
  return ['push', 'save'].includes(action ?? '') && !namesPaths && !hasOption(line, '-p', '--patch', '-S', '--staged');
}
