// Runs an agent in a new sandbox for an editor that speaks the Agent Client Protocol.
import type { Readable, Writable } from 'node:stream';
import type { Context } from '../../host/context.ts';
import { errorMessage } from '../../shared/errors.ts';
import { linesOf } from '../../shared/json-lines.ts';
import { interruption, within } from '../../shared/waiting.ts';
import { explainEnding, wasKilled } from '../../supervisor/diagnosis/index.ts';
import type { Supervisor } from '../../supervisor/supervisor.ts';
import { startSandbox } from '../launch.ts';
import type { LaunchOptions } from '../planning/index.ts';
import { processOn } from '../process.ts';
import { AcpFilter, type Passage } from './filter.ts';

export interface Editor {
  input: Readable;
  output: Writable;
}

/** It has room for a large image. */
const MAX_MESSAGE_CHARACTERS = 32 << 20;
const MAX_STDERR_LINE = 1 << 20;
/** How long the agent has to end once the editor has. */
const GRACE_MS = 3000;

/** Gives the exit status. */
export async function serveEditor(
  context: Context,
  options: LaunchOptions,
  editor: Editor,
  signal: AbortSignal,
): Promise<number> {
  const supervisor = await startSandbox(context, options, signal);
  try {
    const status = await relay(supervisor, editor, signal);
    return await explainEnding(context, status, () => supervisor.diagnose(wasKilled(status)));
  } finally {
    await supervisor.stop();
  }
}

async function relay(supervisor: Supervisor, editor: Editor, signal: AbortSignal): Promise<number | undefined> {
  const { session, plan } = supervisor;
  const name = plan.guest.agents[0]?.name ?? '';
  const agent = processOn(await supervisor.run({ run: 'acp' }));
  const filter = new AcpFilter(plan.workspace, (text) => session.warn('supervisor', text));
  const write = (stream: Writable, line: string): Promise<unknown> =>
    new Promise((done) => stream.write(`${line}\n`, done));
  const pump = async (from: Readable, pass: (line: string) => Passage): Promise<void> => {
    for await (const line of linesOf(from, MAX_MESSAGE_CHARACTERS)) {
      const before = filter.activity;
      const { toAgent, toEditor } = pass(line);
      if (before === 'idle' && filter.activity === 'working') await session.beforeTurn();
      session.agents.set(name, filter.activity);
      if (toAgent) await write(agent.stdin, toAgent);
      if (toEditor) await write(editor.output, toEditor);
    }
  };
  const broke = (error: unknown): undefined => {
    session.warn('supervisor', `The editor's link to ${name} was ended: ${errorMessage(error)}`);
    agent.abandon();
    return undefined;
  };
  const showErrors = async (): Promise<void> => {
    for await (const line of linesOf(agent.stderr, MAX_STDERR_LINE)) session.context.log.info(`${name}: ${line}`);
  };
  const ended = Promise.all([pump(agent.stdout, (line) => filter.fromAgent(line)), showErrors()]).then(
    () => agent.exited,
    broke,
  );
  const left = pump(editor.input, (line) => filter.fromEditor(line)).then(async () => {
    agent.stdin.end();
    await within(GRACE_MS, ended);
    return 0;
  }, broke);
  const status = await Promise.race([ended, left, interruption(signal).then(() => undefined)]);
  agent.abandon();
  signal.throwIfAborted();
  return status;
}
