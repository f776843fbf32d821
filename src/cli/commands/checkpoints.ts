import { listCheckpoints, saveCheckpoint } from '../../api/checkpoints/inspect.ts';
import type { CheckpointSummary } from '../../checkpoints/change-types.ts';
import { listed } from '../../checkpoints/conflicts.ts';
import { localTime } from '../../checkpoints/summary.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import { table } from '../../shared/table.ts';
import { utcSeconds } from '../../shared/text.ts';
import { commandFor } from '../../store/identity.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';
import { nearestSandbox } from '../target.ts';

/** `--checkpoints` and `--save-checkpoint`. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = nearestSandbox(context, invocation);
  const isSaving = flags.has('--save-checkpoint');
  const all = isSaving ? [await saveCheckpoint(context, sandbox)] : await listCheckpoints(context, sandbox);
  const newest = all.at(-1);
  if (flags.has('--json')) {
    printJson(prettyJson({ schema: 1, checkpoints: all.map(asJson) }));
    return 0;
  }
  if (!newest)
    context.log.info(
      `There is no checkpoint here. Each run takes them, and so does ${commandFor(sandbox)} --save-checkpoint.`,
    );
  else if (isSaving) process.stdout.write(`Saved as checkpoint ${newest.id}.\n`);
  else {
    const rows = all.map(({ id, at, reason, changedFiles }) => [
      String(id),
      localTime(at),
      reason,
      String(changedFiles ?? '-'),
    ]);
    process.stdout.write(`${table([['ID', 'TIME', 'TAKEN', 'FILES CHANGED'], ...rows]).join('\n')}\n`);
  }
  if (newest?.skipped.length)
    context.log.info(
      `Checkpoint ${newest.id} skips:${listed(newest.skipped.map(({ path, reason }) => `${path} (${reason})`))}`,
    );
  return 0;
}

function asJson({ id, at, reason, ends, changedFiles, skipped }: CheckpointSummary): object {
  return { id, at: utcSeconds(at), reason, ends: ends ?? null, changed_files: changedFiles ?? null, skipped };
}
