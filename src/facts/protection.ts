import type { Config } from '../config/keys.ts';
import { statEntry, UntrustedPathError } from '../untrusted/index.ts';
import type { Workspace } from '../workspace/identity.ts';
import { protectedPaths } from '../workspace/protected-paths.ts';

export interface ProtectionFacts {
  readOnly: string[];
}

export function protectionFacts(workspace: Workspace, config: Config): ProtectionFacts {
  const exists = (path: string): boolean => {
    try {
      return ['file', 'folder'].includes(statEntry(workspace.path, path)?.kind ?? '');
    } catch (error) {
      if (error instanceof UntrustedPathError) return false;
      throw error;
    }
  };
  return { readOnly: protectedPaths(config.SANDY_ALLOW_WORKFLOW_EDIT).filter(exists) };
}
