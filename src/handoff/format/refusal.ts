export type RefusalReason =
  | 'target_not_launched'
  | 'not_in_sender_peers'
  | 'not_in_target_peers'
  | 'ambiguous_target'
  | 'unpaired'
  | 'expired'
  | 'too_large'
  | 'bad_name'
  | 'not_utf8'
  | 'bad_front_matter'
  | 'not_regular_file'
  | 'half_written'
  | 'bad_attachment'
  | 'not_scannable'
  | 'secret_content'
  | 'duplicate'
  | 'quota_spent'
  | 'not_received';

/** Mail that will not be carried. The message is for the sending agent: the cause, then the fix. */
export class Refusal extends Error {
  readonly reason: RefusalReason;

  constructor(reason: RefusalReason, message: string) {
    super(message);
    this.reason = reason;
  }
}
