/** `git OPTIONS… VERB ARGS…` */
export interface CommandLine {
  options: string[];
  verb: string;
  args: string[];
}

const VALUED_OPTIONS = ['-C', '-c', '--git-dir', '--work-tree', '--namespace', '--config-env', '--attr-source'];

export function parseCommandLine(argv: readonly string[]): CommandLine {
  let at = 0;
  while (argv[at]?.startsWith('-')) at += VALUED_OPTIONS.includes(argv[at] ?? '') ? 2 : 1;
  return { options: argv.slice(0, at), verb: argv[at] ?? '', args: argv.slice(at + 1) };
}

export function argvOf({ options, verb, args }: CommandLine): string[] {
  return [...options, ...(verb ? [verb] : []), ...args];
}

/** An alias's words, split at spaces outside quotes. */
export function aliasWords(text: string): string[] {
  const words = text.match(/(?:"(?:[^"\\]|\\.)*"|'[^']*'|\\.|[^\s"'\\])+/gs) ?? [];
  const unescaped = (part: string): string => part.replace(/\\(.)/gs, '$1');
  return words.map((word) =>
    word.replace(/"((?:[^"\\]|\\.)*)"|'([^']*)'|\\(.)/gs, (_, double, single, escaped) =>
      double === undefined ? (single ?? escaped) : unescaped(double),
    ),
  );
}

/** Whether one of the flags comes before any `--`. A short one also counts in a cluster, as `-f` does in `-qf`. */
export function hasOption({ args }: CommandLine, ...flags: string[]): boolean {
  const end = args.indexOf('--');
  return args
    .slice(0, end < 0 ? undefined : end)
    .some((arg) =>
      flags.some((flag) =>
        flag.startsWith('--')
          ? arg.split('=')[0] === flag
          : /^-[a-zA-Z]{1,4}$/.test(arg) && arg.includes(flag.slice(1)),
      ),
    );
}

export function operands({ args }: CommandLine): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  return args.filter((arg, index) => index > end || !arg.startsWith('-'));
}

/** git cannot record an upstream in a read-only config, and would give up after making the branch. */
export function withoutTracking(line: CommandLine): CommandLine {
  const isTracking = (arg: string): boolean => arg === '-t' || /^--track(=|$)/.test(arg);
  if (!['switch', 'checkout'].includes(line.verb) || !line.args.some(isTracking)) return line;
  // `--no-track` too takes the new branch's name from the remote's.
  return { ...line, args: line.args.map((arg) => (isTracking(arg) ? '--no-track' : arg)) };
}
