import { HEADLESS_FLAGS } from '../agents/arguments.ts';
import { SandyError } from '../shared/errors.ts';
import {
  COMMAND_OPTIONS,
  COMMANDS,
  type CommandFlag,
  DEFAULT_COMMAND,
  type Flag,
  type Invocation,
  LAUNCH_COMMANDS,
  LAUNCH_OPTIONS,
} from './flags.ts';

export interface Parsed extends Invocation {
  command: Pick<CommandFlag, 'load'>;
}

export function parseArguments(args: string[]): Parsed {
  const lead = args[0] === '--workspace' ? 2 : Number(args[0]?.startsWith('--workspace=') ?? false);
  const first = args[lead]?.split('=')[0];
  const command = COMMANDS.find(({ name, short }) => name === first || (lead === 0 && first && short === first));
  return command
    ? parseCommand(command, args.with(lead, args[lead]?.replace(/^[^=]*/, command.name) ?? ''))
    : parseLaunch(args);
}

function parseLaunch(args: string[]): Parsed {
  const parsed: Invocation = { flags: new Map(), rest: [], exec: [] };
  const words = [...args];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    // After -p it stays, to say that what follows is the prompt.
    if (word === '--' && HEADLESS_FLAGS.includes(parsed.rest.at(-1) ?? '')) parsed.rest.push(word);
    if (word === '--' && parsed.rest.length === 0) parsed.restIsMeant = true;
    if (word === '--') parsed.rest.push(...words.splice(0));
    else if (/^-v{1,3}$/.test(word)) parsed.flags.set('-v', String(word.length - 1));
    else if (!takeFlag([...LAUNCH_COMMANDS, ...LAUNCH_OPTIONS], word, words, parsed)) parsed.rest.push(word);
    if (word === '--resume') parsed.rest.push(word);
    if (word === '--exec') parsed.exec = words.splice(0).slice(args[args.indexOf('--exec') + 1] === '--' ? 1 : 0);
  }
  if (parsed.flags.has('--exec') && parsed.exec.length === 0) {
    throw new SandyError('--exec needs a command.', 'For instance: sandy --exec git status');
  }
  return { ...parsed, command: LAUNCH_COMMANDS.find(({ name }) => parsed.flags.has(name)) ?? DEFAULT_COMMAND };
}

function parseCommand(command: CommandFlag, args: string[]): Parsed {
  const options = [...COMMAND_OPTIONS, ...LAUNCH_OPTIONS].filter(({ name }) => command.options?.includes(name));
  const parsed: Invocation = { flags: new Map(), rest: [], exec: [] };
  const words = [...args];
  for (let word = words.shift(); word !== undefined; word = words.shift()) {
    if (takeFlag([command, ...options], word, words, parsed)) continue;
    // A command with no options only prints, and scripts rely on it ignoring what follows.
    if (command.options && (word.startsWith('-') || !command.operands)) {
      throw new SandyError(`${command.name} does not take ${word}.`, usageOf(command, options, word));
    }
    parsed.rest.push(word);
  }
  return { ...parsed, command };
}

function usageOf(command: CommandFlag, options: Flag[], stray: string): string {
  if (command.name === '--list' && stray === '--json') return 'For JSON, use sandy --print-state.';
  const spelt = ({ name, arg }: Flag): string => (arg ? `${name} ${arg}` : name);
  return `Usage: sandy ${[spelt(command), ...options.map((option) => `[${spelt(option)}]`)].join(' ')}`;
}

/** False when `word` is none of the flags. */
function takeFlag(known: Flag[], word: string, following: string[], { flags }: Invocation): boolean {
  const flag = known.find(({ name, arg }) => word === name || (arg && word.startsWith(`${name}=`)));
  if (!flag) return false;
  const value = !flag.arg ? '' : word === flag.name ? following.shift() : word.slice(flag.name.length + 1);
  if (flag.arg && (!value || (word === flag.name && value.startsWith('-')))) {
    throw new SandyError(`${flag.name} needs a value.`, `Write ${flag.name} ${flag.arg}.`);
  }
  const earlier = flag.repeats ? flags.get(flag.name) : undefined;
  flags.set(flag.name, earlier ? `${earlier},${value}` : (value ?? ''));
  return true;
}
