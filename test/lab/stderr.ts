const SUMMARY = /^\[sandy\] (This run|The run that crashed) changed .*\n( {8}.*\n)*/gm;
const SKIPS = /^\[sandy\] (Checkpoints skip .*|.* is mounted writable\..*)\n/gm;

/** A run's stderr, less its summary and the hints on what checkpoints skip. For a test of what else sandy says. */
export function withoutCheckpoints(stderr: string): string {
  return stderr.replace(SUMMARY, '').replace(SKIPS, '');
}
