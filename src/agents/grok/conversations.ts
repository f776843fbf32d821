import { statSync } from 'node:fs';
import { unless } from '../../shared/errors.ts';
import { namesIn } from '../../shared/files.ts';
import { asksForLast } from '../arguments.ts';
import type { AgentPlace } from '../types.ts';

/** `--continue` sees only the sessions of the workspace's current path. This names the latest if the mapped path has it. */
export function argsWithSession({ args, home, workspace, mappedWorkspace }: AgentPlace): string[] {
  if (workspace === mappedWorkspace || !args.some(asksForLast)) return args;
  const sessions = [workspace, mappedWorkspace].flatMap((path) => {
    const folder = `${home}/.grok/sessions/${folderName(path)}`;
    return (unless(['ENAMETOOLONG'], () => namesIn(folder)) ?? []).flatMap((id) => {
      const time = unless(['ENOENT', 'ENOTDIR'], () => statSync(`${folder}/${id}/summary.json`).mtimeMs);
      return time ? [{ id, path, time }] : [];
    });
  });
  const [latest] = sessions.sort((a, b) => b.time - a.time);
  if (latest?.path !== mappedWorkspace) return args;
  return args.map((arg, index) => (asksForLast(arg, index, args) ? `--resume=${latest.id}` : arg));
}

function folderName(workspace: string): string {
  return encodeURIComponent(workspace).replace(/[!'()*]/g, (it) => `%${it.charCodeAt(0).toString(16).toUpperCase()}`);
}
