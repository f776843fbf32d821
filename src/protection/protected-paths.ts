// The read-only paths that have a fixed name, relative to the workspace.
import { HOST_TOOLS, WORKFLOWS } from './host-tools.ts';

const NAMES = HOST_TOOLS.flatMap(({ readOnly = [] }) => readOnly).filter((name) => !name.includes('*'));

export const PROTECTED_FILES = NAMES.filter((name) => !name.endsWith('/'));

export const PROTECTED_GIT_FILES = ['.git/config', '.gitmodules'];

export function protectedFolders(allowWorkflowEdit: boolean): string[] {
  const ofTools = NAMES.filter((name) => name.endsWith('/')).map((name) => name.slice(0, -1));
  const always = ['.git/hooks', '.git/info', '.sandy', ...ofTools.filter((name) => name !== WORKFLOWS)];
  return allowWorkflowEdit ? always : [...always, WORKFLOWS];
}

export function protectedPaths(allowWorkflowEdit: boolean): string[] {
  return [...PROTECTED_FILES, ...PROTECTED_GIT_FILES, ...protectedFolders(allowWorkflowEdit)];
}
