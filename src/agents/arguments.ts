import type { AgentPlan } from '../link/guest-plan.ts';
import type { FolderFlag } from './types.ts';

/** Any of these among the agent's arguments makes a launch headless. */
export const HEADLESS_FLAGS = ['-p', '--print', '--prompt'];

/** Subcommands of agents that have a `--timeout` of their own. After one of these words it is not sandy's. */
export const WITH_OWN_TIMEOUT = ['mcp', 'ultrareview'];

/** True if any argument is one of the flags, bare or with `=value`. */
export function hasFlag(args: readonly string[], ...flags: string[]): boolean {
  return args.some((arg) => flags.includes(arg.split('=')[0] ?? ''));
}

export interface HeadlessArguments {
  /** Absent when it comes on stdin, or cannot be told from an option's value. */
  prompt?: string;
  /** The rest, without the flag that made the launch headless. */
  options: string[];
}

const OPTION = /^(-[A-Za-z]|--[A-Za-z][\w-]*(=.*)?)$/s;

/** Takes the prompt out, so that each agent can be given it in a way that is safe for a leading dash. */
export function splitPrompt(args: readonly string[]): HeadlessArguments {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const words = args.slice(0, end);
  const at = words.findIndex((word) => hasFlag([word], ...HEADLESS_FLAGS));
  const [flag = ''] = at < 0 ? [] : words.splice(at, 1);
  if (flag.includes('=')) return { prompt: flag.slice(flag.indexOf('=') + 1), options: words };
  if (end < args.length - 1) return { prompt: args.slice(end + 1).join(' '), options: words };
  const [next, last = ''] = [words[at], words.at(-1)];
  if (next !== undefined && !OPTION.test(next)) return { prompt: words.splice(at, 1)[0], options: words };
  // As in `-p --model M "some words"`.
  const endsInProse = /\s/.test(last) && !OPTION.test(last) && !words.at(-2)?.endsWith('-prompt');
  return { prompt: endsInProse && at < words.length - 2 ? words.pop() : undefined, options: words };
}

/** The end of a headless command line, for an agent that takes its prompt as an operand. */
export function withPromptLast({ options, prompt }: HeadlessArguments): string[] {
  return prompt === undefined ? options : [...options, '--', prompt];
}

/** The folders that an agent's own flag names. */
export function foldersGiven(args: readonly string[], { name, takesMany, separator }: FolderFlag): string[] {
  const values = args.flatMap((arg, index) => {
    if (arg.startsWith(`${name}=`)) return [arg.slice(name.length + 1)];
    if (arg !== name) return [];
    const following = args.slice(index + 1);
    const end = following.findIndex((word) => word.startsWith('-'));
    return following.slice(0, end < 0 ? undefined : end).slice(0, takesMany ? undefined : 1);
  });
  return separator ? values.flatMap((value) => value.split(separator)) : values;
}

/** For an agent that has no such flag. Its `-c` stays when a setting follows. */
export function withoutContinue(args: readonly string[]): string[] {
  return args.filter((arg, index) => arg !== '--continue' && (arg !== '-c' || args[index + 1]?.includes('=')));
}

type SpellResume = (id?: string) => string[];

/** For an agent that spells sandy's `--resume [ID]` in another way. Its own words go first, as a subcommand must. */
export function withResumeAs(args: readonly string[], spell: SpellResume): string[] {
  return splitResume(args, spell).flat();
}

/** The same for the end of a headless command line. There its words follow the options, which a subcommand would refuse. */
export function withResumeAndPromptLast(args: readonly string[], spell: SpellResume): string[] {
  const { prompt, options } = splitPrompt(args);
  const [resume, rest] = splitResume(options, spell);
  return withPromptLast({ prompt, options: [...rest, ...resume] });
}

function splitResume(args: readonly string[], spell: SpellResume): [resume: string[], rest: string[]] {
  const at = args.findIndex((arg) => arg === '--' || hasFlag([arg], '--resume'));
  const [flag = '--', next = '-'] = at < 0 ? [] : args.slice(at);
  if (flag === '--') return [[], [...args]];
  if (flag !== '--resume') return [spell(flag.slice('--resume='.length)), args.toSpliced(at, 1)];
  return next.startsWith('-') ? [spell(), args.toSpliced(at, 1)] : [spell(next), args.toSpliced(at, 2)];
}

/** True for `--continue`, and for a `--resume` that names no conversation. */
export function asksForLast(arg: string, index: number, args: readonly string[]): boolean {
  if (args.slice(0, index).includes('--')) return false;
  return ['--continue', '-c'].includes(arg) || (arg === '--resume' && (args[index + 1] ?? '-').startsWith('-'));
}

/** A flag from a setting. It gives way to the user's own, since most agents refuse a flag that comes twice. */
export function unlessGiven(args: readonly string[], names: string[], value: string | undefined): string[] {
  return value && !hasFlag(args, ...names) ? [`${names[0]}=${value}`] : [];
}

/** The arguments of `SANDY_AGENT_ARGS` for one turn of `promptCommand`, which picks the conversation and the output format itself. */
export function argsForPrompt(
  { configuredArgs = [] }: Pick<AgentPlan, 'configuredArgs'>,
  ...formatFlags: string[]
): string[] {
  return withoutContinue(configuredArgs).filter(
    (arg, index, all) => !hasFlag([arg], ...formatFlags) && !formatFlags.includes(all[index - 1] ?? ''),
  );
}
