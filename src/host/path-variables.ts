import { isAbsolute, resolve } from 'node:path';

/** The variables that name a file or directory which sandy itself opens. */
const PATH_VARIABLES = [
  ...['HOME', 'XDG_CONFIG_HOME', 'XDG_DATA_HOME', 'GIT_CONFIG_GLOBAL', 'GIT_CONFIG_SYSTEM', 'GH_CONFIG_DIR'],
  ...['NODE_EXTRA_CA_CERTS', 'SSH_AUTH_SOCK', 'MISE_CONFIG_DIR', 'TZDIR'],
];

/**
 * Makes each relative path among them absolute, or unsets it where there is no `cwd`. Otherwise it would be opened from
 * the process's current directory, which in a program that embeds sandy can be any directory, a workspace included.
 */
export function anchorPathVariables(env: NodeJS.ProcessEnv, cwd: string | undefined): void {
  for (const name of PATH_VARIABLES) {
    const path = env[name];
    if (!path || isAbsolute(path)) continue;
    if (cwd) env[name] = resolve(cwd, path);
    else delete env[name];
  }
  // This one is a list. kubectl opens it, and runs in the root directory.
  if (cwd && env.KUBECONFIG) env.KUBECONFIG = env.KUBECONFIG.replace(/[^:]+/g, (path) => resolve(cwd, path));
}
