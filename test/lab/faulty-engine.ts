import { join } from 'node:path';
import { findProgram } from '../../src/shared/run.ts';
import type { Env } from './process.ts';
import type { World } from './world.ts';

/**
 * An environment in which an engine's program runs `script`, in bash, before the real one. The script may change the
 * array `args`, or exit.
 */
export function withFaulty(w: World, program: 'docker' | 'podman' | 'bwrap', script: string): Env {
  const real = findProgram(program, w.env.PATH);
  const folder = join(w.root, 'faulty');
  w.write(join(folder, program), `#!/bin/bash\nargs=("$@")\n${script}\nexec ${real} "\${args[@]}"\n`, 0o755);
  return { PATH: `${folder}:${w.env.PATH}` };
}

/** A script for `withFaulty` that runs `action` with `i` at each argument that matches a shell pattern. */
export function atArgument(pattern: string, action: string): string {
  return `for i in "\${!args[@]}"; do case \${args[i]} in ${pattern}) ${action} ;; esac; done`;
}
