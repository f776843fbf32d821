/** Any of these among the agent's arguments makes a launch headless. */
export const HEADLESS_FLAGS = ['-p', '--print', '--prompt'];

/** True if any argument is one of the flags, bare or with `=value`. */
export function hasFlag(args: readonly string[], ...flags: string[]): boolean {
  return args.some((arg) => flags.includes(arg.split('=')[0] ?? ''));
}
