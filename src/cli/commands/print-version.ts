import { COMMIT, FULL_VERSION, VERSION } from '../../shared/release.ts';

export function run(): number {
  const report = { schema_version: 1, version: VERSION, commit: COMMIT, full_version: FULL_VERSION };
  process.stdout.write(`${JSON.stringify(report)}\n`);
  return 0;
}
