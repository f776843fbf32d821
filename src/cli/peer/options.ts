import { parseArgs } from 'node:util';
import { usageError } from '../../agents/delivery/failure.ts';
import { AGENTS } from '../../agents/index.ts';
import { isId } from '../../handoff/format/names.ts';
import { errorMessage } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/json.ts';

const text = { type: 'string' } as const;
const flag = { type: 'boolean' } as const;
const many = { type: 'string', multiple: true } as const;

// biome-ignore format: grouped by what they are about
const OPTIONS = {
  json: flag, 'output-format': text, 'no-update-notice': flag, help: { ...flag, short: 'h' }, version: flag,
  host: many, 'ssh-opt': many, 'ssh-identity': flag, 'require-ssh-host-key': text,
  to: many, 'target-generation': text,
  agent: text, all: flag, 'with-target-generation': flag,
  message: { ...text, short: 'm' }, 'message-file': text, 'reply-to': text, 'no-reply-to': flag, 'no-from': flag,
  'correlation-id': many, 'request-ack': flag, 'observe-delivery': flag, 'wait-for': text, 'wait-timeout': text, 'dry-run': flag,
  'watch-timeout': text, 'interval-ms': text, receipt: text,
} as const;

const ROUTE_OPTIONS = AGENTS.flatMap(({ route }) => Object.entries(route?.options ?? {}));

export type Options = ReturnType<typeof parse>['values'] & { operands: string[] };
export type OptionName = keyof typeof OPTIONS;

export const FOR_ALL: OptionName[] = ['json', 'output-format', 'no-update-notice'];
const FOR_SSH: OptionName[] = ['host', 'ssh-opt', 'ssh-identity', 'require-ssh-host-key'];
const FOR_ROUTES = ROUTE_OPTIONS.map(([name]) => name as OptionName);
const FOR_ROUTE_LISTS = ROUTE_OPTIONS.filter(([, { lists }]) => lists).map(([name]) => name as OptionName);
export const FOR_LIST: OptionName[] = ['agent', 'all', 'with-target-generation', ...FOR_ROUTE_LISTS, ...FOR_SSH];
export const FOR_TARGET: OptionName[] = ['to', 'target-generation', ...FOR_ROUTES, ...FOR_SSH];

function parse(args: string[]) {
  const options: typeof OPTIONS = { ...Object.fromEntries(ROUTE_OPTIONS), ...OPTIONS };
  return parseArgs({ args, options, allowPositionals: true });
}

export function parseOptions(args: string[]): Options {
  try {
    const { values, positionals } = parse(args);
    return { ...values, operands: positionals };
  } catch (error) {
    throw usageError(errorMessage(error));
  }
}

/** The options that only one route reads, under the names by which it and other machines know them. */
export function routeOptions(options: Options): JsonObject {
  return Object.fromEntries(ROUTE_OPTIONS.map(([name, { key }]) => [key, options[name as OptionName]]));
}

/** The one at this place among those that were given. Default: the last. */
export function correlationId(options: Options, place = -1): string {
  const id = options['correlation-id']?.at(place);
  if (!id) throw usageError('--correlation-id is missing.');
  if (!isId(id)) throw usageError('--correlation-id takes a whole id, in lower case.', 'invalid_correlation_id');
  return id;
}

export function waitTarget({ 'wait-for': wanted }: Options): 'delivered' | 'acknowledged' | 'answered' {
  if (!wanted) throw usageError('--wait-for is missing.');
  if (wanted === 'delivered' || wanted === 'acknowledged' || wanted === 'answered') return wanted;
  throw usageError('--wait-for takes delivered, acknowledged or answered.');
}

/** Plain decimal: no sign, leading zero or fraction. */
export function whole(options: Options, name: 'wait-timeout' | 'watch-timeout' | 'interval-ms'): number {
  const forAnswer = name === 'wait-timeout' && options['wait-for'] === 'answered';
  const [min, max, fallback] = name === 'interval-ms' ? [1000, 5000, 1000] : forAnswer ? [1, 86_400, 600] : [1, 60, 30];
  const value = options[name] ?? String(fallback);
  if (/^[1-9]\d*$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  throw usageError(`--${name} takes a whole number from ${min} to ${max}.`);
}
