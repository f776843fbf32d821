import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { identifySandbox } from '../../../src/store/identity.ts';
import { until, type World } from '../../lab/index.ts';

/** Shell functions for the sandbox. What they plant would leave a mark in the host's home. */
export const PLANT = `
  payload='touch "$HOME/planted-code-ran"'
  hook() { mkdir -p "$1" && printf '#!/bin/sh\\n%s\\n' "$payload" >"$1/pre-commit" && chmod +x "$1/pre-commit"; }
  config() { git config --file "$1" core.fsmonitor "$payload; false"; }
  repo() { git init -q "$1" && git -C "$1" commit -q --allow-empty -m One; }
  rename() { node -e 'fs.renameSync(process.argv[1], process.argv[1] + 2)' "$1"; }
  refused() { if (eval "$1") 2>/dev/null; then echo "allowed: $1"; fi; }
`;

/** Does what the operator would do next. */
export function expectHostGitIsSafe(w: World, ...folders: string[]) {
  for (const folder of folders) {
    w.git(folder, 'status');
    w.git(folder, 'commit', '--allow-empty', '-m', 'On the host');
  }
  expect(existsSync(join(w.home, 'planted-code-ran'))).toBe(false);
}

export function inside(w: World, cwd: string, script: string, env = {}) {
  return w.sandy(['--exec', 'bash', '-c', `${PLANT}\n${script}`], { cwd, env });
}

export async function killSupervisor(w: World, cwd: string, task?: string) {
  const pid = Number(
    readFileSync(join(w.sandyHome, 'sandboxes', `.${identifySandbox(cwd, task).id}.lock/pid`), 'utf8'),
  );
  process.kill(pid, 'SIGKILL');
  await until(() => !existsSync(`/proc/${pid}/fd/0`));
}
