import { isUtf8 } from 'node:buffer';
import { diff } from '../../api/checkpoints/inspect.ts';
import type { Diff, DiffFile } from '../../checkpoints/change-types.ts';
import { counted, summarise } from '../../checkpoints/summary.ts';
import type { Context } from '../../host/context.ts';
import { prettyJson } from '../../shared/json.ts';
import { printable } from '../../shared/text.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';
import { readableLines } from '../patch-text.ts';
import { checkpointGiven, nearestSandbox, pathsGiven } from '../target.ts';
import { page } from '../terminal/pager.ts';
import { painter } from '../terminal/styles.ts';

/** `--diff [PATH…]`. stdout has the patch alone, so that `git apply` takes it. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const sandbox = nearestSandbox(context, invocation);
  const statOnly = flags.has('--stat');
  const paths = pathsGiven(context, invocation, sandbox);
  const found = await diff(context, sandbox, {
    paths,
    from: checkpointGiven(invocation),
    turn: flags.has('--turn'),
    statOnly,
  });
  if (flags.has('--json')) {
    printJson(prettyJson(asJson(found, statOnly)));
    return 0;
  }
  if (statOnly) process.stdout.write(stat(found.files));
  else if (process.stdout.isTTY) await page(context, forTerminal(found.patch, !context.env.NO_COLOR));
  else process.stdout.write(found.patch);
  const rest = summarise({ ...found, files: [] });
  if (rest.length > 0)
    context.log.info(['Beside the files:', ...rest.map((line) => `  ${printable(line)}`)].join('\n'));
  return 0;
}

function asJson({ from, to, files, droppedCommits, onlyInGit, patch, ...rest }: Diff, statOnly: boolean): object {
  const bytes = Buffer.from(patch);
  return {
    schema: 1,
    from: from ?? null,
    to: to ?? null,
    files: files.map(({ path, status, oldPath, insertions, deletions, hostTool }) => ({
      path,
      status,
      old_path: oldPath ?? null,
      insertions: insertions ?? null,
      deletions: deletions ?? null,
      host_tool: hostTool ?? null,
    })),
    ...rest,
    dropped_commits: droppedCommits,
    only_in_git: onlyInGit,
    ...(!statOnly &&
      (isUtf8(bytes) ? { patch: String(bytes) } : { patch: null, patch_base64: bytes.toString('base64') })),
  };
}

function stat(files: DiffFile[]): string {
  if (files.length === 0) return '';
  const sum = (field: 'insertions' | 'deletions'): number =>
    files.reduce((total, file) => total + (file[field] ?? 0), 0);
  const lines = files.map(({ path, oldPath, status, insertions, deletions, hostTool }) => {
    const counts = insertions === undefined ? 'binary' : `+${insertions} -${deletions}`;
    const name = `${oldPath === undefined ? '' : `${oldPath} -> `}${path}${hostTool ? ` (read by ${hostTool})` : ''}`;
    return `${status.charAt(0).toUpperCase()} ${counts.padEnd(13)} ${printable(name)}\n`;
  });
  return `${lines.join('')}${counted(files.length, 'file')} changed, +${sum('insertions')} -${sum('deletions')}\n`;
}

function forTerminal(patch: Uint8Array, hasColour: boolean): string {
  const paint = painter(hasColour);
  return readableLines(patch)
    .map(({ style, text }) => `${paint(style, text)}\n`)
    .join('');
}
