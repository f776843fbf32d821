// The part of the `git` wrapper that is too much for a shell script. The first argument is the real git.
import { aliasWords, type CommandLine, parseCommandLine, withoutTracking } from './command-line.ts';
import { runGuarded } from './guarded.ts';
import { offerPrivateHooks, setHooksPath } from './hooks.ts';
import { askHere, type Invocation, programOf, readGuards, runRealGit, WRAPPER } from './invocation.ts';
import { updateSubmodules } from './submodules.ts';
import { runWorktree } from './worktrees.ts';

const MAX_ALIAS_DEPTH = 10;
const SPECIAL: Record<string, (invocation: Invocation) => Promise<number>> = {
  config: setHooksPath,
  'rev-parse': offerPrivateHooks,
  submodule: updateSubmodules,
  worktree: runWorktree,
};

export async function main([program = 'git', ...argv]: string[]): Promise<number> {
  const given = parseCommandLine(argv);
  const expanded = expandAliases(program, given);
  // The shell script decides anew, since most aliases stand for a command that needs no help.
  if (expanded !== given) return runRealGit(WRAPPER, expanded);
  const line = withoutTracking(given);
  const invocation = locate(program, line);
  if (!invocation) return runRealGit(program, line);
  const special = Object.hasOwn(SPECIAL, line.verb) && SPECIAL[line.verb];
  if (special) return special(invocation);
  return (await runGuarded(invocation)) ?? runRealGit(programOf(invocation), line);
}

function expandAliases(program: string, given: CommandLine): CommandLine {
  let line = given;
  for (let depth = 0; depth < MAX_ALIAS_DEPTH; depth++) {
    const alias = askHere(program, line, 'config', `alias.${line.verb}`);
    if (!alias || alias.startsWith('!')) return line;
    // An alias never hides one of git's own commands.
    if (askHere(program, line, '--list-cmds=main,others')?.split('\n').includes(line.verb)) return line;
    line = parseCommandLine([...line.options, ...aliasWords(alias), ...line.args]);
  }
  // git has the words for an alias that loops.
  return given;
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
