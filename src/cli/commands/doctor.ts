import { type Check, examine } from '../../api/doctor.ts';
import type { Context } from '../../host/context.ts';
import { printableLines } from '../../shared/text.ts';
import { locateSandbox } from '../../workspace/identity.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';
import { catchSignals } from '../signals.ts';

export async function run(context: Context, { flags }: Invocation): Promise<number> {
  const located = locateSandbox(context, flags.get('--workspace'));
  const checks = flags.has('--self-test')
    ? await (await import('../../api/self-test/index.ts')).selfTest(context, located.sandbox, catchSignals())
    : await examine(context, located);
  const ok = checks.every(({ status }) => status !== 'fail');
  if (flags.has('--json')) printJson(`${JSON.stringify({ schema_version: 1, ok, checks })}\n`);
  else process.stdout.write(table(checks));
  return ok ? 0 : 1;
}

function table(checks: Check[]): string {
  const width = Math.max(...checks.map(({ name }) => name.length)) + 2;
  const rows = checks.map(({ name, status, detail, fix }) => {
    const text = printableLines(fix ? `${detail}\n${fix}` : detail).replaceAll('\n', `\n${' '.repeat(width + 6)}`);
    return `${status.padEnd(6)}${name.padEnd(width)}${text}\n`;
  });
  return rows.join('');
}
