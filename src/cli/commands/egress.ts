import { egressReport, notRunning } from '../../api/network.ts';
import type { Context } from '../../host/context.ts';
import { errorCode } from '../../shared/errors.ts';
import { prettyJson } from '../../shared/json.ts';
import { printable } from '../../shared/text.ts';
import { sleep } from '../../shared/waiting.ts';
import type { HostTraffic } from '../../store/schemas/unchecked.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';
import { refuseSubdirectory } from '../target.ts';

const FOLLOW_MS = 300;
const HEAD = ['HOST', 'REACHED', 'REFUSED', 'FAILED', 'SENT', 'RECEIVED', 'REASON'];

/** `--egress`: of the live sandbox, else of its last run. */
export async function run(context: Context, invocation: Invocation): Promise<number> {
  const { flags } = invocation;
  const { log } = context;
  const { sandbox } = locateSandbox(context, flags.get('--workspace'), flags.get('--task'));
  refuseSubdirectory(context, invocation, sandbox);
  const report = await egressReport(context, sandbox);
  if (!report || (!report.live && flags.has('--follow')))
    throw notRunning(sandbox, 'Start one there, or name another with --workspace.');
  if (report.mode === 'off') log.warn('This sandbox has a real network. Only what passes the broker is counted.');
  if (flags.has('--follow')) await follow(() => egressReport(context, sandbox), flags.has('--json'));
  else if (flags.has('--json')) printJson(prettyJson(report));
  else {
    if (!report.live) log.info('No sandbox is running here. This is its last run.');
    process.stdout.write([HEAD, ...report.hosts.map(cells)].map(line).join(''));
  }
  return 0;
}

/** Prints each host again whenever its figures change, until the sandbox or the reader ends. */
async function follow(ask: () => ReturnType<typeof egressReport>, asJson: boolean): Promise<void> {
  let printed = new Set<string>();
  let failure: unknown;
  process.stdout.once('error', (error) => {
    failure = error;
  });
  if (!asJson) process.stdout.write(line(HEAD));
  for (let report = await ask(); report?.live && errorCode(failure) !== 'EPIPE'; report = await ask()) {
    const lines = report.hosts.map((row) => (asJson ? `${JSON.stringify(row)}\n` : line(cells(row))));
    printJson(lines.filter((text) => !printed.has(text)).join(''));
    printed = new Set(lines);
    await sleep(FOLLOW_MS);
  }
}

function cells(row: HostTraffic): string[] {
  const counts = [row.connections, row.refused, row.failed].map(String);
  return [`${row.host}:${row.port}`, ...counts, size(row.bytes_sent), size(row.bytes_received), row.reason ?? ''].map(
    printable,
  );
}

function line([host = '', ...rest]: string[]): string {
  const reason = rest.pop();
  return `${`${host.padEnd(36)}${rest.map((cell) => ` ${cell.padStart(8)}`).join('')}  ${reason}`.trimEnd()}\n`;
}

function size(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return power === 0 ? `${bytes} B` : `${(bytes / 1000 ** power).toFixed(1)} ${' kMGT'[power]}B`;
}
