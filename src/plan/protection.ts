import { join } from 'node:path';
import type { PlanInput } from './index.ts';
import type { PlanPart } from './types.ts';

export function planProtection({ facts: { workspace, protection } }: PlanInput): PlanPart {
  return {
    mounts: protection.readOnly.map((path) => ({
      kind: 'bind',
      source: join(workspace.path, path),
      target: join(workspace.sandboxPath, path),
      readOnly: true,
    })),
  };
}
