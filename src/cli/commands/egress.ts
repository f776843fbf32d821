import { readReport } from '../../gateway/stored.ts';
import type { Context } from '../../host/context.ts';
import { errorCode, SandyError } from '../../shared/errors.ts';
import { prettyJson } from '../../shared/json.ts';
import { printable } from '../../shared/text.ts';
import { sleep } from '../../shared/waiting.ts';
import { sandboxDir } from '../../store/layout.ts';
import type { EgressReport, HostTraffic } from '../../store/schemas/unchecked.ts';
import { callSupervisor } from '../../supervisor/control/socket.ts';
import { locateWorkspace } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';

const FOLLOW_MS = 300;
const HEAD = ['HOST', 'REACHED', 'REFUSED', 'FAILED', 'SENT', 'RECEIVED', 'REASON'];

/** `--egress`: of the live sandbox, else of its last run. */
export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const { home, log } = context;
  const { name, path } = locateWorkspace(context, flags.get('--workspace'));
  const ask = async (): Promise<EgressReport | undefined> =>
    (await callSupervisor(home, name, 'egress')) as EgressReport | undefined;
  const live = await ask();
  const report = live ?? readReport(sandboxDir(home, name));
  if (!report || (!live && flags.has('--follow'))) {
    throw new SandyError(
      'not_running',
      `No sandbox is running in ${path}.`,
      'Start one there, or name another with --workspace.',
    );
  }
  if (report.mode === 'off') log.warn('This sandbox has a real network. Only what passes the broker is counted.');
  if (flags.has('--follow')) await follow(ask, flags.has('--json'));
  else if (flags.has('--json')) printJson(prettyJson({ ...report, live: live !== undefined }));
  else {
    if (!live) log.info('No sandbox is running here. This is its last run.');
    process.stdout.write([HEAD, ...report.hosts.map(cells)].map(line).join(''));
  }
  return 0;
}

/** Prints each host again whenever its figures change, until the sandbox or the reader ends. */
async function follow(ask: () => Promise<EgressReport | undefined>, asJson: boolean): Promise<void> {
  let printed = new Set<string>();
  let failure: unknown;
  process.stdout.once('error', (error) => {
    failure = error;
  });
  if (!asJson) process.stdout.write(line(HEAD));
  for (let report = await ask(); report && errorCode(failure) !== 'EPIPE'; report = await ask()) {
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
