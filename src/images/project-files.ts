import { buildApproval } from '../config/build-approval.ts';
import { SandyError } from '../shared/errors.ts';
import type { Files } from './layers.ts';
import type { ImagePlan } from './types.ts';

/** An image's name allows fewer runs of punctuation than a sandbox's. */
export function projectImageName(sandbox: string): string {
  return `sandy-project-${sandbox}`.toLowerCase().replace(/[._-]{2,}/g, '-');
}

/** The very bytes that were hashed go to the build, so nothing can change in between. */
export function approvedFiles({ workspace, hash }: NonNullable<ImagePlan['project']>): Files {
  const { approval, files } = buildApproval(workspace);
  if (approval.hash === hash) return Object.fromEntries(files);
  throw new SandyError(
    'approval_required',
    '.sandy has changed since its Dockerfile was approved.',
    'Run sandy again to look at it.',
  );
}
