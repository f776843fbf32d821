// What sandy does not know goes to the agent, so `sandy start`, `sandy --strat` and `sandy codex` would pass in silence.
import { statSync } from 'node:fs';
import { AGENTS } from '../agents/index.ts';
import { nearest } from '../config/nearest.ts';
import type { Context } from '../host/context.ts';
import { unless } from '../shared/errors.ts';
import { commaList, shellWord } from '../shared/text.ts';
import { COMMANDS, type Invocation, LAUNCH_COMMANDS, LAUNCH_OPTIONS } from './flags.ts';

const NAMES = [...COMMANDS, ...LAUNCH_COMMANDS].map(({ name }) => name);
const VALUED_OPTIONS = LAUNCH_OPTIONS.filter(({ arg }) => arg).map(({ name }) => name);
/** Shorter words get a stricter match, since an agent's own short flags are often one letter from one of sandy's. */
const SHORTEST_GUESS = '--start'.length;
/** Flags that agents have too, and that are most likely meant for them. */
const AGENTS_OWN = ['--version', '--agents'];
/** What other programs call sandy's commands, and options that were typed without theirs. */
const OTHER_NAMES = new Map([
  ['--status', '--list'],
  ['--follow', '--logs --follow'],
  ['--thread', '--handoffs --thread ID'],
  ['--approve', '--handoffs --approve ID'],
  ['--reject', '--handoffs --reject ID'],
]);

export function warnOfTypos({ log, env }: Context, { flags, rest, restIsMeant }: Invocation): void {
  const chosen = commaList(flags.get('--agent') ?? env.SANDY_AGENT ?? AGENTS[0]?.name ?? '');
  const isSubcommand = AGENTS.some(
    ({ name, subcommands }) =>
      chosen.includes(name) &&
      Object.values(subcommands ?? {})
        .flat()
        .includes(rest[0]),
  );
  const slip = !restIsMeant && !isSubcommand && didYouMean(rest, flags.get('--agent'));
  if (slip) log.warn(slip);
}

export function didYouMean([first = '']: string[], agents?: string): string | undefined {
  const meant = AGENTS_OWN.includes(first) ? undefined : meaningOf(first, agents);
  const fix = meant === first ? `To give it to sandy, put it first: sandy ${meant}` : `Did you mean sandy ${meant}?`;
  return meant && `"${first}" goes to the agent. ${fix}`;
}

function meaningOf(word: string, agents: string | undefined): string | undefined {
  const known = OTHER_NAMES.get(word) ?? NAMES.find((name) => name === word || name === `--${word}`);
  if (known) return known;
  const flags = [...NAMES, ...VALUED_OPTIONS];
  if (word.startsWith('--'))
    return word.length >= SHORTEST_GUESS ? nearest(word, flags) : flags.find((flag) => typosOf(flag).includes(word));
  if (AGENTS.some(({ name }) => name === word)) return `--agent ${agents ? `${agents.replace(/,$/, '')},` : ''}${word}`;
  return /^\.{1,2}$|\//.test(word) && isFolder(word) ? `--workspace ${shellWord(word)}` : undefined;
}

/** The flag with one letter left out, or with two neighbours swapped. */
function typosOf(flag: string): string[] {
  return [...flag]
    .flatMap((letter, at) => [
      flag.slice(0, at) + flag.slice(at + 1),
      flag.slice(0, at) + flag.charAt(at + 1) + letter + flag.slice(at + 2),
    ])
    .filter((typo) => typo !== flag);
}

function isFolder(path: string): boolean | undefined {
  return unless(['ENOENT', 'ENOTDIR', 'EACCES', 'ELOOP', 'ENAMETOOLONG'], () => statSync(path).isDirectory());
}
