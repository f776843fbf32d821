import { validateConfig } from '../../api/validate-config.ts';
import type { Context } from '../../host/context.ts';
import type { Invocation } from '../flags.ts';
import { printJson } from '../output.ts';

export function run(context: Context, { flags }: Invocation): number {
  const report = validateConfig(context, flags.get('--validate-config') ?? '');
  printJson(`${JSON.stringify(report)}\n`);
  return report.errors.length > 0 ? 1 : 0;
}
