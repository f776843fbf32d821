import * as v from 'valibot';
import { HEADLESS_FLAGS, hasFlag } from '../../agents/arguments.ts';
import { selectAgents } from '../../agents/index.ts';
import type { KeyName } from '../../config/keys.ts';
import { isKeyName, KEY_NAMES, KEYS } from '../../config/keys.ts';
import { nearest } from '../../config/nearest.ts';
import type { Context } from '../../host/context.ts';
import { errorMessage, SandyError } from '../../shared/errors.ts';
import { commaList } from '../../shared/text.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { ApprovalRequest } from '../planning/approval-types.ts';
import type { LaunchOptions } from '../planning/index.ts';
import { checked, Signal, Text, untilAborted } from './operation.ts';
import type { ApproveCallback, StartOptions } from './types.ts';

const ORIGIN = 'the option settings';

const OPEN = {
  workspace: Text,
  task: v.optional(Text),
  agent: v.optional(v.union([Text, v.array(Text)])),
  settings: v.optional(
    v.record(v.string(), v.optional(v.union([v.string(), v.number(), v.boolean(), v.array(v.string())]))),
  ),
  approve: v.optional(v.function()),
  signal: Signal,
};
const OpenSchema = v.strictObject(OPEN);
const StartSchema = v.strictObject({
  ...OPEN,
  args: v.optional(v.array(v.string())),
  newConversation: v.optional(v.boolean()),
});

export interface Asked {
  launch: LaunchOptions;
  /** The names of the settings that the caller gave, but for the agents. */
  given: KeyName[];
  agents: string[];
}

/** Turns the options of `open` or `start` into a launch. Some of the settings go into the context's environment. */
export function readOptions(
  context: Context,
  options: StartOptions,
  call: 'open' | 'start',
  signal: AbortSignal,
): Asked {
  checked<unknown>(`${call}()`, call === 'open' ? OpenSchema : StartSchema, options);
  const { SANDY_AGENT: listed, ...others } = options.settings ?? {};
  const settings = Object.entries(others).flatMap(([name, value]) =>
    value === undefined ? [] : [{ name: keyName(name), text: asText(value), origin: ORIGIN }],
  );
  // `start` stores a launch's settings for a restart. Keys must not be stored, so they travel as variables do.
  const isVariable = ({ name }: { name: KeyName }): boolean =>
    !name.startsWith('SANDY_') || KEYS[name].tier === 'env-only';
  for (const { name, text } of settings.filter(isVariable)) context.env[name] = text;
  const names = commaList(asText(options.agent ?? listed ?? ''));
  const agents = names.length > 0 ? selectAgents(names).map(({ name }) => name) : [];
  const agentSetting =
    agents.length > 0 ? [{ name: 'SANDY_AGENT', text: agents.join(','), origin: 'the option agent' }] : [];
  const { args: agentArgs = [], approve } = options;
  if (hasFlag(agentArgs, ...HEADLESS_FLAGS))
    throw new SandyError(
      'invalid_argument',
      'start() runs an interactive agent, so args cannot hold -p.',
      'Use open() and prompt().',
    );
  const launch: LaunchOptions = {
    ...locateSandbox(context, options.workspace, options.task),
    request: {
      command: call === 'open' ? { kind: 'exec', argv: [] } : { kind: 'panes' },
      agentArgs,
      newSession: options.newConversation === true,
      daemon: call === 'start',
    },
    settings: [...settings.filter((it) => !isVariable(it)), ...agentSetting],
    rebuild: false,
    approve: approve && ((request) => untilAborted(signal, ask(approve, request, signal))),
  };
  return { launch, agents, given: settings.map(({ name }) => name).filter((name) => name !== 'SANDY_VERBOSE') };
}

function keyName(name: string): KeyName {
  if (isKeyName(name)) return name;
  const meant = nearest(name, KEY_NAMES);
  throw new SandyError(
    'invalid_setting',
    `There is no setting named ${name}.`,
    meant ? `Did you mean ${meant}?` : 'sandy --print-schema lists them.',
  );
}

function asText(value: string | number | boolean | string[]): string {
  return String(typeof value === 'boolean' ? Number(value) : value);
}

async function ask(approve: ApproveCallback, request: ApprovalRequest, signal: AbortSignal): Promise<boolean | 'read'> {
  try {
    return await approve(request, { signal });
  } catch (cause) {
    const error = new SandyError(
      'invalid_argument',
      `The approve callback failed: ${errorMessage(cause)}`,
      'Mend it. Nothing was approved.',
    );
    throw Object.assign(error, { cause });
  }
}
