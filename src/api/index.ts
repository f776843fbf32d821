// The package's exports.

export type * from '../checkpoints/change-types.ts';
export type { AttachmentInfo, HandoffView } from '../handoff/format/mailbox.ts';
export type { LogEntry } from '../host/log.ts';
export type { Activity, AgentActivity, AgentLogEntry } from '../shared/activity.ts';
export { type ErrorCode, SandyError } from '../shared/errors.ts';
export type { HostTraffic } from '../store/schemas/unchecked.ts';
export type { AgentUsage, ModelUsage, SandboxUsage } from '../store/schemas/usage-types.ts';
export type { SandboxEvent, WarningSource } from '../supervisor/event-types.ts';
export type * from './library/agent-types.ts';
export type * from './library/checkpoint-types.ts';
export type * from './library/handoff-types.ts';
export type * from './library/ledger-types.ts';
export { Sandy } from './library/sandy.ts';
export type * from './library/types.ts';
export type { ApprovalRequest } from './planning/approval-types.ts';
