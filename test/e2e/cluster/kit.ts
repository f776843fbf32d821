import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { findProgram } from '../../../src/shared/run.ts';
import { identifySandbox } from '../../../src/store/identity.ts';
import { liveSandbox, type World, world } from '../../lab/index.ts';
import { onCluster } from '../../lab/kubernetes.ts';

/** A world on the cluster, with a repository and the commands for its task `fix`. */
export async function clusterTask(env = {}, options?: Parameters<typeof onCluster>[1]) {
  const w = world();
  const namespace = await onCluster(w, options);
  Object.assign(w.env, env);
  w.write('.gitconfig', '[user]\n\tname = Ada\n\temail = ada@example.com\n');
  const cwd = w.workspace('app', { git: true, files: { 'a.txt': 'one\n', '.gitignore': 'node_modules\ndist\n' } });
  const sandy = (...args: string[]) => w.sandy(['--task', 'fix', ...args], { cwd });
  const sh = (script: string, more = {}) =>
    w.sandy(['--task', 'fix', '--exec', 'bash', '-c', script], { cwd, env: more });
  return {
    w,
    cwd,
    ...namespace,
    sandy,
    sh,
    /** Runs a script that must succeed, and gives its output. */
    async output(script: string) {
      const result = await sh(script);
      expect(result).toMatchObject({ code: 0 });
      return result.stdout;
    },
    live: () => liveSandbox(w, cwd, { args: ['--task', 'fix'] }),
    /** The host's copy of the task. */
    copy: join(w.sandyHome, 'sandboxes', identifySandbox(cwd, 'fix').id, 'copy'),
    read: (path: string) => (existsSync(join(cwd, path)) ? readFileSync(join(cwd, path), 'utf8') : undefined),
  };
}

/** Puts a script in front of kubectl that notes the pid of each `exec`. Gives the pids. */
export function recordExecs(w: World): () => number[] {
  const log = w.write(join(w.root, 'execs'), '');
  const script = `#!/bin/sh\n[ "$2" != exec ] || echo $$ >>${log}\nexec ${findProgram('kubectl', w.env.PATH)} "$@"\n`;
  w.write(join(w.root, 'bin/kubectl'), script, 0o755);
  w.env.PATH = `${join(w.root, 'bin')}:${w.env.PATH}`;
  return () => readFileSync(log, 'utf8').split('\n').filter(Boolean).map(Number);
}

/** Makes the cluster refuse this world's token from now on. Gives a function that brings it back. */
export function expireToken(w: World): () => void {
  const path = w.env.KUBECONFIG ?? '';
  const valid = readFileSync(path, 'utf8');
  w.write(path, valid.replace(/"token":"[^"]*"/, '"token":"expired"'));
  return () => void w.write(path, valid);
}
