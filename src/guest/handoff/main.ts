import { existsSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { Refusal } from '../../handoff/format/refusal.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { printable, printableLines } from '../../shared/text.ts';
import { type Command, type Output, usageError } from './command.ts';
import { list, read, status, targets, wait } from './inspect.ts';
import { GuestMailbox } from './mailbox.ts';
import { ack, reply, send } from './post.ts';

const COMMANDS = new Map<string, Command>(Object.entries({ targets, send, reply, list, read, ack, status, wait }));

/** `sandy-handoff`. Resolves to its exit status. */
export async function main(argv: string[]): Promise<number> {
  const [name = '', ...rest] = argv;
  const json = argv.includes('--json');
  try {
    const output = await run(name, rest);
    if (output.remark && !json) process.stderr.write(`sandy-handoff: ${printableLines(output.remark)}\n`);
    const ok = output.failed !== true;
    const text = json && output.json ? JSON.stringify({ schema_version: 1, ok, ...output.json }) : output.text;
    process.stdout.on('error', () => undefined);
    await new Promise((written) => process.stdout.write(typeof text === 'string' ? `${text}\n` : text, written));
    return ok ? 0 : 1;
  } catch (error) {
    const { reason, message, exitCode } = describeFailure(error);
    process.stderr.write(`sandy-handoff: ${printableLines(message)}\n`);
    if (json) console.log(JSON.stringify({ schema_version: 1, ok: false, reason, message }));
    return exitCode;
  }
}

async function run(name: string, args: string[]): Promise<Output> {
  if (['--help', '-h', 'help'].includes(name)) return { text: overview() };
  const command = COMMANDS.get(name);
  if (command === undefined) throw usageError(name ? `There is no command "${printable(name)}".` : 'Name a command.');
  const usage = `Usage: sandy-handoff ${command.usage} [--json]`;
  const { values, positionals } = parseCommandLine(command, args, usage);
  if (values.help) return { text: `${usage}\n\n${command.summary}\n${command.details ?? ''}`.trimEnd() };
  const [least, most] = command.positionals;
  if (positionals.length < least || positionals.length > most) throw usageError('Wrong number of arguments.', usage);
  const all = (key: string): string[] =>
    [values[key] ?? []].flat().map((value) => (value === true ? '' : String(value)));
  const option = (key: string): string | undefined => all(key).at(-1);
  const required = (key: string): string => {
    const value = option(key);
    if (value === undefined) throw usageError(`--${key} is missing.`, usage);
    return value;
  };
  return command.run({ mailbox: GuestMailbox.open(process.env), positionals, option, all, required });
}

function parseCommandLine(
  command: Command,
  args: string[],
  usage: string,
): { values: Record<string, unknown>; positionals: string[] } {
  const named = Object.fromEntries([
    ...(command.options ?? []).map((key) => [key, { type: 'string', multiple: true }]),
    ...(command.switches ?? []).map((key) => [key, { type: 'boolean' }]),
  ]);
  const options = { ...named, json: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } } as const;
  try {
    return parseArgs({ args: withRangeSpeltOut(command, args), options, allowPositionals: true });
  } catch (error) {
    throw usageError(errorMessage(error), usage);
  }
}

/** The range after `--patch` may be left out. The next word is none if it is an option, a file, or the ID of a reply. */
function withRangeSpeltOut({ options = [], positionals: [least] }: Command, args: string[]): string[] {
  const at = args.indexOf('--patch');
  if (at < 0 || !options.includes('patch')) return args;
  const next = args[at + 1] ?? '-';
  const isId = (word: string): boolean => least > 0 && /^[0-9a-f-]+$/i.test(word) && !word.startsWith('--');
  const isRange =
    !next.startsWith('-') &&
    !existsSync(next) &&
    !(isId(next) && !args.slice(0, at).some(isId) && !args.slice(at + 2).some(isId));
  return isRange ? args : args.with(at, '--patch=');
}

function describeFailure(error: unknown): { reason: string; message: string; exitCode: number } {
  if (error instanceof Refusal) {
    return { reason: error.reason, message: `refused (${error.reason}). ${error.message}`, exitCode: 1 };
  }
  if (!(error instanceof SandyError)) return { reason: 'error', message: errorMessage(error), exitCode: 1 };
  const reason = { 2: 'usage', 3: 'not_taken_yet' }[error.exitCode] ?? 'error';
  return { reason, message: `${error.message}\n${error.fix}`, exitCode: error.exitCode };
}

function overview(): string {
  return [
    'sandy-handoff passes work to an agent in another workspace, and brings its answer back.',
    '',
    ...[...COMMANDS.values()].map(({ usage, summary }) => `  sandy-handoff ${usage}\n      ${summary}`),
    '',
    'Each command takes --json and --help. An ID may be cut short, as long as it stays unique.',
    'Exit status: 0 done, 1 refused or timed out, 2 wrong usage, 3 left in the outbox for the host to take later.',
  ].join('\n');
}
