import type { Service } from '../session.ts';
import { gatewayService } from './gateway.ts';
import { handoffService } from './handoff.ts';

/** What every supervisor runs. A service that is off for this plan returns at once, and loads nothing. */
export const SERVICES: Service[] = [gatewayService, handoffService];
