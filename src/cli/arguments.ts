import { HEADLESS_FLAGS, hasFlag, WITH_OWN_TIMEOUT } from '../agents/arguments.ts';
import { SandyError } from '../shared/errors.ts';
import { shellWord } from '../shared/text.ts';
import {
  AGENT_ARGS,
  allFlags,
  COMMANDS,
  type CommandFlag,
  DEFAULT_COMMAND,
  type Flag,
  type Invocation,
  LAUNCH_COMMANDS,
  LAUNCH_OPTIONS,
  optionsOf,
  usageOf,
  WHICH,
} from './flags.ts';

export interface Parsed extends Invocation {
  command: Pick<CommandFlag, 'load'>;
}

export class MissingValue extends SandyError {
  readonly flag: string;

  constructor({ name, arg }: Flag) {
    super('invalid_argument', `${name} needs a value.`, `Write ${name} ${arg}.`);
    this.flag = name;
  }
}

/** The options that may come before a command that takes them. */
const LEADING = [...WHICH, '--agent', '--timeout'];
const HELP = ['--help', '-h'];
const VERBOSE = /^-v{1,3}$/;

export function parseArguments(args: string[]): Parsed {
  const nameAt = (index: number): string => args[index]?.split('=')[0] ?? '';
  let lead = 0;
  while (LEADING.includes(nameAt(lead))) lead += args[lead]?.includes('=') ? 1 : 2;
  // `--wait` is a command, and an option of `--send`.
  const sends = nameAt(lead) === '--wait' ? args.findIndex((_, index) => nameAt(index) === '--send') : -1;
  if (sends > 0) lead = sends;
  const first = nameAt(lead);
  const found = COMMANDS.find(({ name, short }) => name === first || (lead === 0 && first && short === first));
  // `--agent codex --version` asks the agent.
  const ownsLead = LEADING.every(
    (name) => WHICH.includes(name) || found?.options?.includes(name) || !hasFlag(args.slice(0, lead), name),
  );
  const command = ownsLead ? found : undefined;
  const subject = subjectOfHelp(args, command);
  if (subject) return { flags: new Map(), rest: [], exec: [], command: { load: () => loadHelp(subject) } };
  return command
    ? parseCommand(command, args.with(lead, args[lead]?.replace(/^[^=]*/, command.name) ?? ''))
    : parseLaunch(args);
}

/** The command whose own help is asked for. With no command of sandy's, a later `--help` is the agent's. */
function subjectOfHelp(args: string[], leading: CommandFlag | undefined): CommandFlag | undefined {
  const end = args.findIndex((word, index) => word === '--' || args[index - 2] === '--exec');
  const own = args.slice(0, end < 0 ? undefined : end);
  if (!own.some((word) => HELP.includes(word))) return undefined;
  if (leading && leading.name !== '--help') return leading;
  const candidates = leading ? [...LAUNCH_COMMANDS, ...COMMANDS] : LAUNCH_COMMANDS;
  return candidates.find(({ name }) => name !== '--help' && own.includes(name));
}

async function loadHelp(subject: CommandFlag): ReturnType<CommandFlag['load']> {
  const { helpFor } = await import('./commands/help.ts');
  return { report: () => helpFor(subject) };
}

function parseLaunch(args: string[]): Parsed {
  const parsed: Invocation = { flags: new Map(), rest: [], exec: [] };
  const words = [...args];
  const repeated: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    // After -p it stays, to say that what follows is the prompt.
    if (word === '--' && HEADLESS_FLAGS.includes(parsed.rest.at(-1) ?? '')) parsed.rest.push(word);
    if (word === '--' && parsed.rest.length === 0) parsed.restIsMeant = true;
    if (word === '--') parsed.rest.push(...words.splice(0));
    else if (hasFlag([word], '--timeout') && WITH_OWN_TIMEOUT.includes(parsed.rest[0] ?? '')) parsed.rest.push(word);
    else if (!takeFlag([...LAUNCH_COMMANDS, ...LAUNCH_OPTIONS], word, words, parsed, repeated)) parsed.rest.push(word);
    if (word === '--resume') parsed.rest.push(word);
    if (word === '--exec') parsed.exec = words.splice(0).slice(args[args.indexOf('--exec') + 1] === '--' ? 1 : 0);
  }
  if (parsed.flags.has('--exec') && parsed.exec.length === 0) {
    throw new SandyError('invalid_argument', '--exec needs a command.', 'For instance: sandy --exec git status');
  }
  const command: Partial<CommandFlag> & Parsed['command'] =
    LAUNCH_COMMANDS.find(({ name }) => parsed.flags.has(name)) ?? DEFAULT_COMMAND;
  // Wrappers pass --yes to whatever they run.
  const taken = [command.name, ...(command.options ?? []), ...(command.ignores ?? []), '-v', '--yes'];
  const operand = command.operands === AGENT_ARGS ? undefined : parsed.rest[0];
  const stray = [...parsed.flags.keys()].find((name) => !taken.includes(name)) ?? operand;
  if (stray !== undefined) throw refusal(command, stray);
  if (command.name === '--start' && !parsed.restIsMeant && parsed.rest.includes('--send'))
    throw refusal(command, '--send');
  // In a launch the later value wins, so that an alias's --agent can be overridden.
  if (!command.options?.includes('--agent')) refuseRepeats(repeated);
  return { ...parsed, command };
}

function parseCommand(command: CommandFlag, args: string[]): Parsed {
  const known = [command, ...optionsOf(command), ...allFlags().filter(({ name }) => command.ignores?.includes(name))];
  const room = !command.operands ? 0 : command.operands.includes('…') ? Number.POSITIVE_INFINITY : 1;
  const parsed: Invocation = { flags: new Map(), rest: [], exec: [] };
  const words = [...args];
  const repeated: string[] = [];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (takeFlag(known, word, words, parsed, repeated)) continue;
    if (word.startsWith('-') || parsed.rest.length === room) throw refusal(command, word);
    parsed.rest.push(word);
  }
  refuseRepeats(repeated);
  return { ...parsed, command };
}

function refusal(command: Partial<CommandFlag>, stray: string): SandyError {
  return new SandyError(
    'invalid_argument',
    `${command.name ?? 'A launch'} does not take ${shellWord(stray)}.`,
    wayOn(command, stray),
  );
}

function wayOn(command: Partial<CommandFlag>, stray: string): string {
  const { name, options = [] } = command;
  if (name === '--start' && stray === '--send') return 'Give the first prompt by itself: sandy --start "PROMPT"';
  if (name === '--list' && stray === '--json') return 'For JSON, use sandy --print-state.';
  if (name === '--send' && !stray.startsWith('-')) return 'Put the whole prompt in quotes, right after --send.';
  if (name === '--version') return 'As the first argument, -v is the version. For verbosity, put it later.';
  if (name === '--exec' && !stray.startsWith('--')) return 'Put the command and all its arguments after --exec.';
  if (options.includes('--workspace') && /^[.~]|\//.test(stray))
    return `To name a workspace, write sandy ${name} --workspace ${shellWord(stray)}`;
  return usageOf(command);
}

function refuseRepeats([name]: string[]): void {
  if (name)
    throw new SandyError(
      'invalid_argument',
      `${name} is given twice, and takes one value.`,
      'Run sandy once for each.',
    );
}

/** False when `word` is none of the flags. A flag whose earlier value this replaces is added to `repeated`. */
function takeFlag(
  known: Flag[],
  word: string,
  following: string[],
  { flags }: Invocation,
  repeated: string[],
): boolean {
  if (VERBOSE.test(word)) {
    flags.set('-v', String(word.length - 1));
    return true;
  }
  const flag = known.find(({ name, arg }) => word === name || (arg && word.startsWith(`${name}=`)));
  if (!flag) return false;
  const value = !flag.arg ? '' : word === flag.name ? following.shift() : word.slice(flag.name.length + 1);
  const isFlag = (text: string): boolean => (flag.isFreeText ? /^--[\w-]+(=|$)/.test(text) : text.startsWith('-'));
  if (flag.arg && (!value || (word === flag.name && isFlag(value)))) throw new MissingValue(flag);
  const earlier = flags.get(flag.name);
  if (earlier && earlier !== value && !flag.repeats) repeated.push(flag.name);
  flags.set(flag.name, earlier && flag.repeats ? `${earlier},${value}` : (value ?? ''));
  return true;
}
