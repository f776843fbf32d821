// The part of the `git` wrapper that is too much for a shell script. The first argument is the real git.
import { runAlias } from './aliases.ts';
import { runBranch } from './branches.ts';
import { type CommandLine, parseCommandLine, withoutTracking } from './command-line.ts';
import { runGuarded } from './guarded.ts';
import { offerPrivateHooks, setHooksPath } from './hooks.ts';
import { askHere, type Invocation, programOf, readGuards, runRealGit } from './invocation.ts';
import { recurses, withSubmodules } from './recursion.ts';
import { updateSubmodules } from './submodules.ts';
import { runWorktree } from './worktrees.ts';

const SPECIAL: Record<string, (invocation: Invocation) => Promise<number>> = {
  branch: runBranch,
  config: setHooksPath,
  'rev-parse': offerPrivateHooks,
  submodule: updateSubmodules,
  worktree: runWorktree,
};

export async function main([program = 'git', ...argv]: string[]): Promise<number> {
  const given = parseCommandLine(argv);
  const aliased = runAlias(program, given);
  if (aliased) return aliased;
  const line = withoutTracking(given);
  const invocation = locate(program, line);
  if (!invocation) return runRealGit(program, line);
  const special = Object.hasOwn(SPECIAL, line.verb) && SPECIAL[line.verb];
  if (special) return special(invocation);
  return recurses(invocation) ? withSubmodules(invocation, run) : run(invocation);
}

async function run(invocation: Invocation): Promise<number> {
  return (await runGuarded(invocation)) ?? runRealGit(programOf(invocation), invocation.line);
}

/** `undefined` outside a work tree. */
function locate(program: string, line: CommandLine): Invocation | undefined {
  const guards = readGuards();
  const query = ['rev-parse', '--path-format=absolute', '--show-toplevel', '--git-dir', '--git-common-dir'];
  const [workTree, gitDir, commonDir, ...rest] = askHere(program, line, ...query)?.split('\n') ?? [];
  if (!guards || !workTree || !gitDir || !commonDir || rest.length > 0) return undefined;
  const { GIT_DIR: _dir, GIT_WORK_TREE: _tree, GIT_LITERAL_PATHSPECS: _literal, ...env } = process.env;
  const git = [program, `--git-dir=${gitDir}`, `--work-tree=${workTree}`];
  return { line, repository: { workTree, git, env }, gitDir, commonDir, guards };
}
