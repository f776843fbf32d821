// One end of a handoff, as text: `[HOST:][TASK@]PATH`. A workspace on this machine is just its path.
import { basename } from 'node:path';

export interface End {
  /** Its physical path. On another machine it is the path that the operator gave, which may start with `~/`. */
  workspace: string;
  task?: string;
  /** The SSH destination, or the name under which that machine calls. Absent for this machine. */
  host?: string;
}

const ADDRESS = /^(?:((?:\w[\w.-]*@)?\w[\w.-]*):)?(?:([A-Za-z0-9][\w-]{0,39})@)?(.*)$/s;

export function addressOf({ workspace, task, host }: End): string {
  return `${host === undefined ? '' : `${host}:`}${task === undefined ? '' : `${task}@`}${workspace}`;
}

/** It resolves nothing. A whole path is never taken for more, since neither a host nor a task starts with a slash. */
export function parseAddress(text: string): End {
  const [, host, task, workspace = ''] = ADDRESS.exec(text) ?? [];
  return { workspace, ...(task && { task }), ...(host && { host }) };
}

/** What `--to` takes when no other peer has it too. */
export function shortNameOf({ workspace, task }: End): string {
  return task ?? basename(workspace);
}
