// What a script can do with the agents of a live sandbox.
import type { Context } from '../host/context.ts';
import {
  type Activity,
  type AgentActivity,
  type AgentLogEntry,
  MAX_ENTRY_CHARACTERS,
  mostUrgent,
} from '../shared/activity.ts';
import { SandyError } from '../shared/errors.ts';
import { printableLines } from '../shared/text.ts';
import { commandFor, placeOf, type SandboxIdentity } from '../store/identity.ts';
import { sandboxDir } from '../store/layout.ts';
import { readAgentLog } from '../supervisor/activity/agent-log.ts';
import type { ControlRequest, Feeds } from '../supervisor/control/protocol.ts';
import { openFeed } from '../supervisor/control/subscription.ts';
import { START_TIMEOUT_MS } from '../supervisor/readiness.ts';
import { askUntilAnswered, reviveIfOrphaned } from './join.ts';
import type { AgentSendResult, AgentWaitResult } from './library/agent-types.ts';
import { notRunning } from './network.ts';

/** A paste that is much longer stalls the agents' input boxes. */
const MAX_PROMPT_CHARACTERS = MAX_ENTRY_CHARACTERS / 2;

/** A turn that is running ends first. `sent` is false when the agent has a dialog open or has exited. */
export async function sendPrompt(
  context: Context,
  sandbox: SandboxIdentity,
  request: ControlRequest<'send'>,
  signal: AbortSignal,
  onSent?: () => void,
): Promise<AgentSendResult> {
  requireUsable(request.text);
  const updates = await feedOf(context, sandbox, 'send', request, signal);
  if (!updates) throw notRunning(sandbox, `Start one with ${commandFor(sandbox)} --start.`);
  let last: Feeds['send'] | undefined;
  for await (const update of updates) {
    if (update.sent && !last) onSent?.();
    last = update;
  }
  if (!last || (request.wait && last.activity === 'working'))
    throw new SandyError(
      'sandbox_ended',
      `The sandbox of ${placeOf(sandbox)} ended ${last ? 'during the turn' : 'before it took the prompt'}.`,
      `See ${commandFor(sandbox)} --logs.`,
    );
  const { failure, ...result } = last;
  if (failure === undefined) return result;
  throw new SandyError(
    'agent_failed',
    `The turn failed: ${printableLines(failure.slice(0, 2000))}`,
    `See what it has done with ${commandFor(sandbox)} --logs, before you send it again.`,
  );
}

/** Resolves once one agent waits for the user, or none is at work. A sandbox that does not run has `exited`. */
export async function waitForAgents(
  context: Context,
  sandbox: SandboxIdentity,
  agent: string | undefined,
  signal: AbortSignal,
): Promise<AgentWaitResult> {
  for (;;) {
    const updates = await feedOf(context, sandbox, 'wait', { agent }, signal);
    if (!updates) return summed([]);
    // With no value the supervisor has gone, and the agents may have outlived it.
    for await (const { agents } of updates) return summed(agents);
  }
}

/** The latest run's log. With `follow` it goes on until the sandbox ends. */
export async function* agentLog(
  context: Context,
  sandbox: SandboxIdentity,
  { agent, follow }: { agent?: string; follow?: boolean },
  signal: AbortSignal,
): AsyncGenerator<AgentLogEntry> {
  const live = follow ? await feedOf(context, sandbox, 'logs', {}, signal) : undefined;
  for await (const entry of live ?? readAgentLog(sandboxDir(context.home, sandbox.id)))
    if (agent === undefined || entry.agent === agent) yield entry;
}

/** It waits for a sandbox that is starting. `undefined` when none runs. */
async function feedOf<Name extends keyof Feeds>(
  context: Context,
  sandbox: SandboxIdentity,
  name: Name,
  request: ControlRequest<Name>,
  signal: AbortSignal,
): Promise<AsyncGenerator<Feeds[Name]> | undefined> {
  await reviveIfOrphaned(context, sandbox, signal);
  const ask = (): ReturnType<typeof openFeed<Name>> => openFeed(context.home, sandbox.id, name, request, signal);
  return askUntilAnswered(context, sandbox, signal, ask, START_TIMEOUT_MS);
}

function summed(agents: AgentActivity[]): AgentWaitResult {
  const activity: Activity = mostUrgent(agents)?.activity ?? 'exited';
  return { activity: activity as AgentWaitResult['activity'], agents };
}

function requireUsable(text: string): void {
  if (!/[^\s\p{Cc}]/u.test(text))
    throw new SandyError('invalid_argument', 'The prompt is empty.', 'Give it some text.');
  if (text.length > MAX_PROMPT_CHARACTERS)
    throw new SandyError(
      'limit_exceeded',
      `The prompt has more than ${MAX_PROMPT_CHARACTERS} characters.`,
      'Put the text in a file of the workspace, and name that file in the prompt.',
    );
}
