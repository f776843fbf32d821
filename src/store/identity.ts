import { basename } from 'node:path';
import { SandyError } from '../shared/errors.ts';
import { sha256 } from '../shared/hash.ts';
import { printable, shellWord } from '../shared/text.ts';

/** Which sandbox is meant. A command derives it once, and passes it on. */
export interface SandboxIdentity {
  /** Names its directories under `SANDY_HOME`, its lock and its container. */
  id: string;
  /** The physical path of its project on the host. */
  workspace: string;
  /** Absent for the workspace's own sandbox. */
  task?: string;
}

/** How a sandbox's id ends. The group holds the digits. */
export const ID_HASH = /-([0-9a-f]{8})$/;

/** A file's name has at most 255 bytes, and the lock is `.ID.lock`. */
const MAX_ID_LENGTH = 249;
const SHORTENED_STEM_LENGTH = 64;

/** The sandbox of the workspace at this physical path, to which the bash sandy gives the same id, or of one of its tasks. */
export function identifySandbox(workspace: string, task?: string): SandboxIdentity {
  const stem = basename(workspace).replace(/[^A-Za-z0-9._-]/g, '') || 'project';
  if (task === undefined) return { id: idOf(stem, `-${sha256(workspace).slice(0, 8)}`), workspace };
  // The name becomes part of a branch's, a container's and a directory's.
  if (!/^[A-Za-z0-9][\w-]{0,39}$/.test(task))
    throw new SandyError(
      'invalid_argument',
      `A task cannot be named ${printable(shellWord(task))}.`,
      'Use up to 40 letters, digits, dashes and underscores, as in fix-login.',
    );
  return { id: idOf(stem, `-${task}-${sha256(`${workspace}\0${task}`).slice(0, 8)}`), workspace, task };
}

/** Only an id that could never name its lock is shortened, so every sandbox that exists keeps its own. */
function idOf(stem: string, ending: string): string {
  return (stem.length + ending.length > MAX_ID_LENGTH ? stem.slice(0, SHORTENED_STEM_LENGTH) : stem) + ending;
}

/** The id under which a workspace keeps what its tasks share: approvals, versions and checkpoints. */
export function workspaceId({ id, workspace, task }: SandboxIdentity): string {
  return task === undefined ? id : identifySandbox(workspace).id;
}

/** For messages: where a sandbox runs. */
export function placeOf({ workspace, task }: SandboxIdentity): string {
  return task === undefined ? workspace : `the task ${task} of ${workspace}`;
}

/** For messages: how a command for this sandbox begins. */
export function commandFor({ task }: Pick<SandboxIdentity, 'task'>): string {
  return task === undefined ? 'sandy' : `sandy --task ${task}`;
}
