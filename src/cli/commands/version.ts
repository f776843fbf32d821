import { FULL_VERSION } from '../../shared/release.ts';

export function run(): number {
  process.stdout.write(`sandy ${FULL_VERSION}\n`);
  return 0;
}
