import { join } from 'node:path';
import type { Mount } from '../../shared/mounts.ts';
import type { AgentInput } from '../types.ts';

/** Keeps `~/path` of the sandbox between runs, as `stored` in the sandbox's folder. */
export function stateFolder({ sandboxDir, sandboxHome }: AgentInput, stored: string, path: string): Mount {
  const source = join(sandboxDir, stored);
  return { kind: 'bind', role: 'state', source, target: `${sandboxHome}/${path}`, readOnly: false, create: 'folder' };
}
