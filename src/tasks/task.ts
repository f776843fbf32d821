// A task is a sandbox whose workspace is a private copy. Its timeline says what the two last had in common.
import type { History } from '../checkpoints/history.ts';
import { SandyError } from '../shared/errors.ts';
import { shellWord } from '../shared/text.ts';
import { commandFor } from '../store/identity.ts';
import type { TaskState } from '../store/schemas/checkpoints.ts';
import { hasEntry } from '../store/stored-json.ts';

export function hasCopy({ place }: Pick<History, 'place'>): boolean {
  return hasEntry(place.root);
}

/** Throws unless the task has a copy and a base. */
export function stateOf(task: History): TaskState {
  const { sandbox, timeline, place } = task;
  if (!hasCopy(task))
    throw new SandyError(
      'not_found',
      `The task ${sandbox.task} has no copy yet.`,
      `Launch it first: ${commandFor(sandbox)}`,
    );
  if (timeline.task) return timeline.task;
  throw new SandyError(
    'damaged_record',
    `The record of what the task ${sandbox.task} started from is gone.`,
    `Its files are in ${shellWord(place.root)}. Copy what you need, and run no git there.`,
  );
}
