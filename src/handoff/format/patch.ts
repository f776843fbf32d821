// Which files a git patch is about, for messages. The names are as git quotes them.

const HEADING = /^diff --git .{1,1000} "?b\/(.{1,1000}?)"?$/gm;

export function filesIn(patch: string): string[] {
  return [...patch.matchAll(HEADING)].map(([, name = '']) => name);
}

/** The file that this place in the patch belongs to. */
export function fileAt(patch: string, index: number): string | undefined {
  const start = patch.lastIndexOf('diff --git ', index);
  return start < 0 ? undefined : filesIn(patch.slice(start, start + 2100))[0];
}
