import { resolve } from 'node:path';
import * as v from 'valibot';
import { listed } from '../../checkpoints/conflicts.ts';
import { pathInWorkspace } from '../../checkpoints/place.ts';
import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import type { SandboxIdentity } from '../../store/identity.ts';
import { knownSandbox } from '../../workspace/identity.ts';
import { diff, listCheckpoints, saveCheckpoint } from '../checkpoints/inspect.ts';
import { applyTask, branchTask, discardTask, refreshTask } from '../checkpoints/tasks.ts';
import { undo } from '../checkpoints/undo.ts';
import type { Consent } from '../checkpoints/write.ts';
import type { CheckpointControls, SandboxChoice, TaskControls, WriteOptions } from './checkpoint-types.ts';
import { checked, operation, Signal, Text, untilAborted } from './operation.ts';

const Flag = v.optional(v.boolean());
const CHOICE = { workspace: Text, task: v.optional(Text), signal: Signal };
const TASK = { ...CHOICE, task: Text };
const PATHS = { paths: v.optional(v.pipe(v.array(Text), v.nonEmpty('is empty'))) };
const FROM = { from: v.optional(v.number()), turn: Flag };
const WRITE = { dryRun: Flag, confirm: v.optional(v.function()), acceptProtected: Flag };
const SCHEMAS = {
  list: v.strictObject(CHOICE),
  save: v.strictObject(CHOICE),
  diff: v.strictObject({ ...CHOICE, ...PATHS, ...FROM }),
  undo: v.strictObject({ ...CHOICE, ...PATHS, ...FROM, ...WRITE, force: Flag }),
  apply: v.strictObject({ ...TASK, ...PATHS, ...WRITE }),
  branch: v.strictObject({ ...TASK, ...WRITE }),
  refresh: v.strictObject({ ...TASK, ...WRITE }),
  discard: v.strictObject({ ...TASK, force: Flag }),
};

const OWN_FIXES = {
  approval_required: 'To take protected paths, pass acceptProtected. To discard work, pass force.',
};

interface Call {
  context: Context;
  sandbox: SandboxIdentity;
  paths: string[];
  consent: Consent;
  signal: AbortSignal;
}

export function controlsOf(newContext: () => Context): { checkpoints: CheckpointControls; tasks: TaskControls } {
  const call = <T>(
    name: keyof typeof SCHEMAS,
    options: SandboxChoice & WriteOptions & { paths?: string[] },
    action: (it: Call) => Promise<T>,
  ): Promise<T> =>
    operation(
      [options?.signal],
      (signal) => {
        checked<unknown>(`${name}()`, SCHEMAS[name], options);
        const { workspace, task, dryRun, confirm, acceptProtected: acceptsProtected } = options;
        const context = newContext();
        const sandbox = knownSandbox(context, workspace, task);
        const paths =
          options.paths?.map((path) => pathInWorkspace(sandbox.workspace, resolve(sandbox.workspace, path))) ?? [];
        const consent: Consent = {
          dryRun,
          acceptsProtected,
          signal,
          confirm: confirm && ((plan) => untilAborted(signal, confirm(plan))),
        };
        return action({ context, sandbox, paths, consent, signal });
      },
      OWN_FIXES,
    );
  return {
    checkpoints: {
      list: (options) => call('list', options, (it) => listCheckpoints(it.context, it.sandbox, it.signal)),
      save: (options) => call('save', options, (it) => saveCheckpoint(it.context, it.sandbox, it.signal)),
      diff: (options) =>
        call('diff', options, (it) =>
          diff(it.context, it.sandbox, { paths: it.paths, from: options.from, turn: options.turn }, it.signal),
        ),
      undo: (options) =>
        call('undo', options, ({ context, sandbox, paths, consent }) =>
          undo(context, sandbox, { paths, from: options.from, turn: options.turn, force: options.force }, consent),
        ),
    },
    tasks: {
      apply: (options) => call('apply', options, (it) => applyTask(it.context, it.sandbox, it.paths, it.consent)),
      branch: (options) => call('branch', options, (it) => branchTask(it.context, it.sandbox, it.consent)),
      refresh: (options) => call('refresh', options, (it) => refreshTask(it.context, it.sandbox, it.consent)),
      discard: (options) =>
        call('discard', options, async ({ context, sandbox, signal }) => {
          await discardTask(context, sandbox, (lost) => options.force === true || requireNoLoss(lost), signal);
        }),
    },
  };
}

function requireNoLoss(lost: string[]): true {
  if (lost.length === 0) return true;
  throw new SandyError('approval_required', `Only the task has this work:${listed(lost)}`, 'Apply it, or pass force.');
}
