import { existsSync } from 'node:fs';
import { AGENTS_DIR } from '../../shared/layout.ts';
import { run } from '../../shared/run.ts';
import { asksForLast } from '../arguments.ts';
import type { AgentPlace } from '../types.ts';

/** `--continue` sees only the sessions of the workspace's current path. This names the latest under either path. */
export async function argsWithSession({ args, home, workspace, mappedWorkspace }: AgentPlace): Promise<string[]> {
  const isStored = existsSync(`${home}/.local/share/opencode/opencode.db`);
  if (workspace === mappedWorkspace || !isStored || !args.some(asksForLast)) return args;
  // In hexadecimal, so that no path is spliced into SQL.
  const paths = [workspace, mappedWorkspace].map((path) => `CAST(x'${Buffer.from(path).toString('hex')}' AS TEXT)`);
  const query = `SELECT id FROM session WHERE parent_id IS NULL AND directory IN (${paths}) ORDER BY time_updated DESC LIMIT 1`;
  const { stdout } = await run([`${AGENTS_DIR}/opencode/bin/opencode`, 'db', query], { cwd: '/' });
  const id = /^ses_\w+$/m.exec(stdout)?.[0];
  return id ? args.map((arg, index) => (asksForLast(arg, index, args) ? `--session=${id}` : arg)) : args;
}
