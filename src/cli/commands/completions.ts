import type { Context } from '../../host/context.ts';
import { SandyError } from '../../shared/errors.ts';
import { shellWord } from '../../shared/text.ts';
import { allFlags, type Flag, type Invocation } from '../flags.ts';

const SHELLS: Record<string, (flags: Flag[]) => string[]> = { bash, zsh, fish };

export function run(_context: Context, { flags }: Invocation): number {
  const shell = flags.get('--completions') ?? '';
  const script = Object.hasOwn(SHELLS, shell) ? SHELLS[shell]?.(allFlags()) : undefined;
  if (!script)
    throw new SandyError(
      'invalid_argument',
      `There are no completions for ${shell}.`,
      `Choose from ${Object.keys(SHELLS).join(', ')}.`,
    );
  process.stdout.write(`${script.join('\n')}\n`);
  return 0;
}

function bash(flags: Flag[]): string[] {
  return [
    '_sandy() {',
    `  [[ $2 == -* ]] && COMPREPLY=($(compgen -W '${flags.map(({ name }) => name).join(' ')}' -- "$2"))`,
    '  return 0',
    '}',
    'complete -o default -F _sandy sandy',
  ];
}

function zsh(flags: Flag[]): string[] {
  const specs = flags.map(({ name, arg, description }) => {
    const value = arg ? `:${arg.replaceAll(':', '\\:')}:${takesPath(arg) ? '_files' : ' '}` : '';
    return `    ${shellWord(`${name}[${description.replace(/[[\]]/g, '\\$&')}]${value}`)} \\`;
  });
  return ['_sandy() {', '  _arguments \\', ...specs, "    '*:argument:_files'", '}', 'compdef _sandy sandy'];
}

function fish(flags: Flag[]): string[] {
  return flags.map(({ name, arg, description }) => {
    const value = !arg ? '' : takesPath(arg) ? ' -r -F' : ' -x';
    return `complete -c sandy -l ${name.slice(2)}${value} -d '${description.replace(/['\\]/g, '\\$&')}'`;
  });
}

function takesPath(arg: string): boolean {
  return ['PATH', 'DIR'].includes(arg);
}
