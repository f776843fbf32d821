import * as v from 'valibot';
import type { Context } from '../../host/context.ts';
import { asSandyError } from '../../shared/errors.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { knownSandbox, requireTaskExists } from '../../workspace/identity.ts';
import { agentLog, sendPrompt, waitForAgents } from '../agents.ts';
import type { AgentChoice, AgentControls } from './agent-types.ts';
import { checked, operation, Signal, Text } from './operation.ts';

const Flag = v.optional(v.boolean());
const CHOICE = { workspace: Text, task: v.optional(Text), agent: v.optional(Text), signal: Signal };
const SCHEMAS = {
  send: v.strictObject({ ...CHOICE, text: v.string(), wait: Flag }),
  wait: v.strictObject(CHOICE),
  logs: v.strictObject({ ...CHOICE, follow: Flag }),
};

export function agentControls(newContext: () => Context): AgentControls {
  const target = (name: keyof typeof SCHEMAS, options: AgentChoice): [Context, SandboxIdentity] => {
    checked<unknown>(`${name}()`, SCHEMAS[name], options);
    const context = newContext();
    const sandbox = knownSandbox(context, options.workspace, options.task);
    requireTaskExists(context, sandbox);
    return [context, sandbox];
  };
  return {
    send: (options) =>
      operation([options?.signal], (signal) =>
        sendPrompt(
          ...target('send', options),
          { agent: options.agent, text: options.text, wait: options.wait === true },
          signal,
        ),
      ),
    wait: (options) =>
      operation([options?.signal], (signal) => waitForAgents(...target('wait', options), options.agent, signal)),
    async *logs(options) {
      try {
        yield* agentLog(...target('logs', options), options, options.signal ?? new AbortController().signal);
      } catch (error) {
        throw options?.signal?.aborted ? error : asSandyError(error);
      }
    },
  };
}
