import { hostname } from 'node:os';
import { Deadline } from '../../agents/delivery/deadline.ts';
import { usageError } from '../../agents/delivery/failure.ts';
import type { Context } from '../../host/context.ts';
import { asSandyError, errorMessage } from '../../shared/errors.ts';
import { FULL_VERSION } from '../../shared/release.ts';
import { printableLines } from '../../shared/text.ts';
import { dropSandboxedFolders } from '../../workspace/search-path.ts';
import { processContext } from '../context.ts';
import { catchSignals } from '../signals.ts';
import { type Call, failureOf, type Outcome } from './call.ts';
import { helpFor } from './help.ts';
import { readStdin } from './input.ts';
import { FOR_ALL, FOR_LIST, FOR_TARGET, type OptionName, type Options, parseOptions } from './options.ts';

interface Command {
  options: OptionName[];
  /** One that prints for itself gives only its status. */
  load(): Promise<(call: Call) => Outcome | Promise<Outcome | number>>;
}

const MESSAGE: OptionName[] = [...FOR_TARGET, 'message', 'message-file'];
const EVIDENCE: OptionName[] = ['correlation-id', 'request-ack', 'observe-delivery', 'wait-for', 'wait-timeout'];
const messages = (name: 'list' | 'prepare' | 'send' | 'status' | 'wait') => async () =>
  (await import('./messages.ts'))[name];
const receipts = (name: 'ack' | 'confirmReply') => async () => (await import('./receipts.ts'))[name];
const upkeep = (name: 'list' | 'init' | 'quarantine' | 'compact' | 'archive'): Command => ({
  options: [],
  load: async () => (await import('./upkeep.ts'))[name],
});

// biome-ignore format: one command a line reads as a table
const COMMANDS: Record<string, Command> = {
  list: { options: FOR_LIST, load: messages('list') },
  send: { options: [...MESSAGE, ...EVIDENCE, 'dry-run', 'reply-to', 'no-reply-to', 'no-from'], load: messages('send') },
  ack: { options: ['receipt'], load: receipts('ack') },
  'handoff prepare': { options: MESSAGE, load: messages('prepare') },
  'handoff status': { options: ['correlation-id'], load: messages('status') },
  'handoff list': upkeep('list'),
  'handoff wait': { options: ['correlation-id', 'wait-for', 'wait-timeout', 'ssh-opt', 'ssh-identity', 'require-ssh-host-key'], load: messages('wait') },
  'handoff watch': { options: ['correlation-id', 'watch-timeout', 'interval-ms'], load: async () => (await import('./watch.ts')).watch },
  'handoff confirm': { options: ['receipt'], load: receipts('confirmReply') },
  'handoff init': upkeep('init'),
  'handoff quarantine': upkeep('quarantine'),
  'handoff compact': upkeep('compact'),
  'handoff archive': upkeep('archive'),
};

async function main(args: string[]): Promise<number> {
  const context = processContext();
  dropSandboxedFolders(context);
  if (args[0] === '--exchange') return (await import('./exchange.ts')).answerCall(context, args.slice(1));
  const signal = catchSignals(['SIGINT', 'SIGTERM']);
  if (args[0] === '--answer-request') return answerOverSsh(context, signal);
  let envelope = { json: args.includes('--json'), host: hostname(), command: args[0] ?? '' };
  const render = ({ status = 0, json, text }: Outcome): string => {
    const { host, command } = envelope;
    const whole = {
      schemaVersion: 1,
      ok: status === 0,
      host,
      command,
      ...json,
      ...(status !== 0 && { retryAllowed: false }),
    };
    return `${printableLines(envelope.json ? JSON.stringify(whole) : text)}\n`;
  };
  try {
    const options = parseOptions(args);
    const words = options.operands.splice(0, options.operands[0] === 'handoff' ? 2 : 1);
    if (options.help) return await print(helpFor(words.join(' ')), 0);
    if (options.version) return await print(`sandy-peer ${FULL_VERSION}\n`, 0);
    envelope = {
      json: options.json || options['output-format'] === 'json',
      host: options.host?.[0] ?? envelope.host,
      command: words[0] ?? '',
    };
    const run = await commandFor(words.join(' '), options).load();
    const outcome = await run({ context, options, signal, render });
    return typeof outcome === 'number' ? outcome : await print(render(outcome), outcome.status ?? 0);
  } catch (error) {
    const failure = failureOf(error);
    if (envelope.json) return print(render(failure), failure.status);
    context.log.error(errorMessage(error), asSandyError(error, '').fix);
    return failure.status;
  }
}

/** This is how another machine's sandy-peer runs this one. */
async function answerOverSsh(context: Context, signal: AbortSignal): Promise<number> {
  const { answerRequest, MAX_REQUEST_BYTES, MAX_TIMEOUT_MS } = await import('../../handoff/peer/remote.ts');
  const request = await readStdin(MAX_REQUEST_BYTES, new Deadline(MAX_TIMEOUT_MS, signal, 0));
  return print(`${JSON.stringify(await answerRequest(context, request, signal))}\n`, 0);
}

function commandFor(name: string, options: Options): Command {
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (Object.hasOwn(COMMANDS, `handoff ${name}`) && !command)
    throw usageError(`There is no command "${name}". Did you mean sandy-peer handoff ${name}?`);
  if (!command) throw usageError(name ? `There is no command "${name}".` : 'No command was given.');
  const stray = Object.keys(options).find((option) => ![...FOR_ALL, ...command.options, 'operands'].includes(option));
  if (stray) throw usageError(`${name} does not take --${stray}.`);
  if (options.operands.length > 0 && !command.options.includes('message'))
    throw usageError(`${name} takes no further words.`);
  if (!['text', 'json'].includes(options['output-format'] ?? 'text'))
    throw usageError('--output-format takes text or json.');
  return command;
}

function print(text: string, status: number): Promise<number> {
  return new Promise((resolve) => process.stdout.write(text, () => resolve(status)));
}

process.stdout.on('error', () => undefined);
void main(process.argv.slice(2)).then((status) => process.exit(status));
