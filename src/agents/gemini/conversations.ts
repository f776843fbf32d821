import { existsSync, symlinkSync } from 'node:fs';
import { makeFolder, readText, replaceFile } from '../../shared/files.ts';
import { asObject, parseObject, prettyJson } from '../../shared/json.ts';
import type { AgentPlace } from '../types.ts';

/**
 * Gemini gives each workspace path a folder, and checks the path against that folder's `.project_root`. So the real
 * path gets one of its own, whose conversations are a symlink to those under the mapped path.
 */
export function shareConversations({ home, workspace, mappedWorkspace }: AgentPlace): void {
  const registry = `${home}/.gemini/projects.json`;
  const stored = parseObject(readText(registry)) ?? {};
  const projects = asObject(stored.projects);
  const mapped = projects[mappedWorkspace];
  if (projects[workspace] || typeof mapped !== 'string' || !/^[\w-]+$/.test(mapped)) return;
  const own = `${mapped}-same-path`;
  for (const parent of ['tmp', 'history']) replaceFile(`${home}/.gemini/${parent}/${own}/.project_root`, workspace);
  makeFolder(`${home}/.gemini/tmp/${mapped}/chats`);
  const link = `${home}/.gemini/tmp/${own}/chats`;
  if (!existsSync(link)) symlinkSync(`../${mapped}/chats`, link);
  replaceFile(registry, prettyJson({ ...stored, projects: { ...projects, [workspace]: own } }));
}
