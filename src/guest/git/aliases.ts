import { dirname } from 'node:path';
import { aliasWords, type CommandLine, parseCommandLine } from './command-line.ts';
import { askHere, runRealGit, WRAPPER } from './invocation.ts';

const MAX_DEPTH = 10;

/** Runs an alias through the wrapper, so that each git command in it gets the help that it needs. `undefined` for any other verb. */
export function runAlias(program: string, given: CommandLine): Promise<number> | undefined {
  let line = given;
  for (let depth = 0; depth < MAX_DEPTH; depth++) {
    const alias = askHere(program, line, 'config', `alias.${line.verb}`);
    // An alias never hides one of git's own commands.
    if (!alias || askHere(program, line, '--list-cmds=main,others')?.split('\n').includes(line.verb))
      return line === given ? undefined : runRealGit(WRAPPER, line);
    if (alias.startsWith('!')) return runShellAlias(program, line, alias.slice(1));
    line = parseCommandLine([...line.options, ...aliasWords(alias), ...line.args]);
  }
  // The aliases form a loop. The real git reports that.
  return undefined;
}

/** git runs a `!` alias with its own directory first on PATH, which would bypass the wrapper. This undoes that. */
function runShellAlias(program: string, line: CommandLine, script: string): Promise<number> {
  const alias = `alias.${line.verb}=!PATH=${dirname(WRAPPER)}:$PATH; ${script}`;
  return runRealGit(program, { ...line, options: [...line.options, '-c', alias] });
}
