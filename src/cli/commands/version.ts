import { COMMIT, FULL_VERSION, VERSION } from '../../shared/release.ts';

export function report(): string {
  return `sandy ${FULL_VERSION}\n`;
}

export function reportJson(): string {
  const version = { schema_version: 1, version: VERSION, commit: COMMIT, full_version: FULL_VERSION };
  return `${JSON.stringify(version)}\n`;
}
