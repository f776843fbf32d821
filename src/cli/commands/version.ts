import { FULL_VERSION } from '../../shared/release.ts';

export function report(): string {
  return `sandy ${FULL_VERSION}\n`;
}
