// What an outer agent may do. Each tool is confined to tasks, so that nothing it does reaches a workspace.
import type { StandardSchemaWithJSON, ToolAnnotations } from '@modelcontextprotocol/server';
import { toStandardJsonSchema } from '@valibot/to-json-schema';
import * as v from 'valibot';
import { AGENTS } from '../../agents/index.ts';
import { sendPrompt } from '../../api/agents.ts';
import { previewLaunch } from '../../api/launch.ts';
import { readOptions } from '../../api/library/launch-options.ts';
import { Sandy } from '../../api/library/sandy.ts';
import type { Context } from '../../host/context.ts';
import { Log } from '../../host/log.ts';
import type { AgentLogEntry } from '../../shared/activity.ts';
import { SandyError } from '../../shared/errors.ts';
import { identifySandbox } from '../../store/identity.ts';
import { callSupervisor } from '../../supervisor/control/client.ts';
import { redact } from '../../supervisor/redact.ts';
import { requireTaskExists } from '../../workspace/identity.ts';

export interface Outcome {
  /** sandy's own words. */
  facts: object;
  /** Texts from the sandbox, by what they are. */
  untrusted?: Record<string, string | undefined>;
}

export interface Tool {
  name: string;
  description: string;
  inputSchema: StandardSchemaWithJSON;
  annotations: ToolAnnotations;
  run(input: unknown, signal: AbortSignal): Promise<Outcome>;
}

interface Task {
  workspace: string;
  task: string;
}

/** Many clients give up on a call after a minute. */
const WAIT_SECONDS = 50;
/** Of one output, before its keys are masked. The reply has less, so a key that this cuts in two is not in it. */
const MAX_KEPT_CHARACTERS = 200_000;
const Seconds = v.optional(v.pipe(v.number(), v.minValue(1), v.maxValue(86_400)), WAIT_SECONDS);
const Prompt = v.pipe(v.string(), v.description('What to ask of the agent'));

export function toolsFor(context: Context, workspaces: string[]): Tool[] {
  const { home, env, log } = context;
  const sandy = new Sandy({ env: { ...env, SANDY_HOME: home }, onLog: (entry) => log.write(entry) });
  const Workspace = v.picklist(workspaces);
  const TASK = {
    workspace: workspaces.length === 1 ? v.optional(Workspace, workspaces[0] as string) : Workspace,
    task: v.pipe(v.string(), v.description('Its name: letters, digits, dashes and underscores')),
  };
  const existing = ({ workspace, task }: Task): Task => {
    requireTaskExists(context, identifySandbox(workspace, task));
    return { workspace, task };
  };
  const redacted = async ({ workspace, task }: Task, text: string, signal: AbortSignal): Promise<string> => {
    const live = await callSupervisor(home, identifySandbox(workspace, task).id, 'redact', { text });
    if (live) return live.text;
    // A stopped task has no supervisor. Its next launch would have the same keys.
    const quiet = { ...context, env: { ...env }, log: new Log() };
    const { secrets } = await previewLaunch(quiet, readOptions(quiet, { workspace, task }, 'open', signal).launch);
    return redact(secrets, text);
  };
  const logOf = async (task: Task): Promise<AgentLogEntry[]> => {
    const entries: AgentLogEntry[] = [];
    for await (const entry of sandy.agents.logs(existing(task))) entries.push(entry);
    return entries;
  };
  const send = async (
    task: Task,
    text: string,
    wait: boolean,
    seconds: number,
    signal: AbortSignal,
  ): Promise<Outcome> => {
    let sent = false;
    const sandbox = identifySandbox(task.workspace, existing(task).task);
    const sending = (bounded: AbortSignal): ReturnType<typeof sendPrompt> =>
      sendPrompt(context, sandbox, { text, wait }, bounded, () => {
        sent = true;
      });
    const { answer, ...facts } = (await inTime(seconds, signal, sending)) ?? { sent, activity: 'working', answer: '' };
    if (facts.sent || facts.activity !== 'working') return { facts, untrusted: { answer } };
    throw new SandyError(
      'timeout',
      'The prompt was not seen to go in, since an earlier turn still runs.',
      'Call wait. Then send it again, unless read_log shows it.',
    );
  };

  return [
    tool('list_tasks', 'reads', 'List the tasks, and what the agent of each is doing.', {}, async () => {
      const tasks = (await sandy.list()).filter(({ workspace = '', task }) => task && workspaces.includes(workspace));
      const rows = tasks.map(({ workspace, task, agents, activity = 'exited' }) => ({
        workspace,
        task,
        agents,
        activity,
      }));
      return { facts: { workspaces, tasks: rows } };
    }),
    tool(
      'start_task',
      'acts',
      'Start an agent in the background, in a private copy of the workspace. A stopped task starts again. It does not wait for an answer.',
      { ...TASK, agent: v.optional(v.picklist(AGENTS.map(({ name }) => name))), prompt: v.optional(Prompt) },
      async ({ workspace, task, agent, prompt }, signal) => {
        const started = await sandy.start({ workspace, task, agent, signal });
        const sent =
          prompt === undefined ? undefined : await send({ workspace, task }, prompt, false, WAIT_SECONDS, signal);
        return { facts: { started, ...sent?.facts } };
      },
    ),
    tool(
      'send',
      'acts',
      "Give a task's agent a prompt, once its running turn has ended. With wait, get its answer. If it was sent and the activity is still working, call wait. If it is waiting, only the user can answer.",
      { ...TASK, prompt: Prompt, wait: v.optional(v.boolean(), true), timeout_seconds: Seconds },
      (input, signal) => send(input, input.prompt, input.wait, input.timeout_seconds, signal),
    ),
    tool(
      'wait',
      'reads',
      "Wait until a task's agent is idle, is waiting for the user or has exited, and get what it last said.",
      { ...TASK, timeout_seconds: Seconds },
      async (input, signal) => {
        const result = await inTime(input.timeout_seconds, signal, (it) =>
          sandy.agents.wait({ ...existing(input), signal: it }),
        );
        const last = (await logOf(input)).findLast(({ kind }) => kind !== 'tool');
        const untrusted = last && last.kind !== 'prompt' ? { [last.kind]: last.text } : {};
        return { facts: { activity: result?.activity ?? 'working' }, untrusted };
      },
    ),
    tool(
      'read_log',
      'reads',
      "Read the end of what a task's agent said and did.",
      { ...TASK, entries: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1)), 30) },
      async (input) => {
        const entries = (await logOf(input)).slice(-input.entries);
        const text = entries.map(({ kind, text }) => `${kind}: ${text}`).join('\n');
        return { facts: { entries: entries.length }, untrusted: { log: text } };
      },
    ),
    tool(
      'run_command',
      'acts',
      "Run a program in a task's sandbox. For a shell, pass bash, -c and the script.",
      { ...TASK, argv: v.array(v.string()), timeout_seconds: Seconds },
      async (input, signal) => {
        const sandbox = await sandy.open({ ...existing(input), signal });
        try {
          const outputs = { stdout: '', stderr: '' };
          const status = await inTime(input.timeout_seconds, signal, async (bounded) => {
            const child = await sandbox.spawn(input.argv, { signal: bounded });
            child.stdin.end();
            const read = async (name: keyof typeof outputs): Promise<void> => {
              for await (const text of child[name].setEncoding('utf8')) outputs[name] = shortened(outputs[name] + text);
            };
            return (await Promise.all([child.status, read('stdout'), read('stderr')]))[0];
          });
          const [stdout, stderr] = [
            await redacted(input, outputs.stdout, signal),
            await redacted(input, outputs.stderr, signal),
          ];
          const ended = { status: null, note: 'The time was up, and the command was ended. Raise timeout_seconds.' };
          return { facts: status === undefined ? ended : { status }, untrusted: { stdout, stderr } };
        } finally {
          await sandbox.close();
        }
      },
    ),
    tool(
      'read_diff',
      'reads',
      "Read a task's work that the user has not applied, as a patch.",
      { ...TASK, paths: v.optional(v.array(v.string())) },
      async ({ workspace, task, paths }, signal) => {
        const { files, commits, patch } = await sandy.checkpoints.diff({ workspace, task, paths, signal });
        const texts = [
          files.map(({ status, path }) => `${status} ${path}`).join('\n'),
          commits.map(({ subject }) => subject).join('\n'),
          shortened(Buffer.from(patch).toString()),
        ];
        const [names, subjects, ...rest] = (await redacted({ workspace, task }, texts.join('\0'), signal)).split('\0');
        const untrusted = { files: names, commits: subjects, patch: rest.join('\0') };
        return { facts: { files: files.length, commits: commits.length }, untrusted };
      },
    ),
    tool('stop_task', 'acts', "End a task's agent. Its work stays.", TASK, async (input, signal) => ({
      facts: { stopped: await sandy.stop({ ...existing(input), signal }) },
    })),
  ];
}

function tool<Entries extends v.ObjectEntries>(
  name: string,
  effect: 'reads' | 'acts',
  description: string,
  entries: Entries,
  run: (input: v.InferOutput<v.StrictObjectSchema<Entries, undefined>>, signal: AbortSignal) => Promise<Outcome>,
): Tool {
  const inputSchema = toStandardJsonSchema(v.strictObject(entries));
  return { name, description, inputSchema, annotations: { readOnlyHint: effect === 'reads' }, run: run as Tool['run'] };
}

function shortened(text: string): string {
  const half = MAX_KEPT_CHARACTERS / 2;
  return text.length > MAX_KEPT_CHARACTERS ? text.slice(0, half) + text.slice(-half) : text;
}

/** `undefined` once the time is up. */
async function inTime<T>(
  seconds: number,
  signal: AbortSignal,
  action: (signal: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const timeUp = AbortSignal.timeout(seconds * 1000);
  return action(AbortSignal.any([signal, timeUp])).catch((error) =>
    timeUp.aborted ? undefined : Promise.reject(error),
  );
}
