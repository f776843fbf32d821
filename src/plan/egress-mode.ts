import type { Config } from '../config/keys.ts';
import type { NetworkPlan } from '../gateway/types.ts';
import { SandyError } from '../shared/errors.ts';

export function egressMode(config: Config): NetworkPlan['mode'] {
  const strict = config.SANDY_EGRESS_STRICT || config.SANDY_EGRESS_PROXY === '2';
  const off = config.SANDY_EGRESS_NO_ISOLATION || config.SANDY_EGRESS_PROXY === '0';
  if (strict && off) {
    throw new SandyError(
      'invalid_setting',
      'The settings ask both for strict egress and for no isolation.',
      'Keep only one of SANDY_EGRESS_STRICT=1 and SANDY_EGRESS_NO_ISOLATION=1, and unset SANDY_EGRESS_PROXY.',
    );
  }
  if (off) return 'off';
  return strict ? 'strict' : 'permissive';
}
