import type { AttachmentInfo, HandoffView } from '../../handoff/format/mailbox.ts';
import type { Abortable, ApproveCallback } from './types.ts';

/** Mail between paired sandboxes. Each `id` may be cut short, as long as no other starts the same way. */
export interface HandoffControls {
  /** `other` is `[HOST:][TASK@]DIR`. It only records the consent, and dials nobody. */
  pair(workspace: string, other: string, options?: { task?: string; incoming?: boolean }): Promise<void>;
  unpair(workspace: string, other: string, options?: { task?: string }): Promise<void>;
  /** Sends and fetches the mail of other machines now. Gives a sentence for each that had a problem. */
  exchange(options?: Abortable): Promise<string[]>;
  /** Oldest first. */
  list(options?: { workspace?: string }): Promise<HandoffView[]>;
  show(id: string): Promise<ShownHandoff>;
  /** The whole exchange that it belongs to, oldest first. */
  thread(id: string): Promise<ShownHandoff[]>;
  approve(id: string, options?: Abortable): Promise<HandoffView>;
  reject(id: string): Promise<HandoffView>;
  /** Puts its patch into a new task of the receiving workspace. */
  apply(id: string, options?: { task?: string; approve?: ApproveCallback } & Abortable): Promise<AppliedPatch>;
}

/** `body`, `patch` and the files of the attachments are untrusted. */
export interface ShownHandoff extends HandoffView {
  body: string;
  patch?: string;
  /** `path` is on the host. */
  attachments: (AttachmentInfo & { path?: string })[];
}

export interface AppliedPatch {
  workspace: string;
  task: string;
  /** `changes` are uncommitted, since git could not make the commits. `present`: the workspace had it all already. */
  form: 'commits' | 'changes' | 'present';
}
