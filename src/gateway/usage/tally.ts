import { printable } from '../../shared/text.ts';
import type { AgentUsage, ModelUsage } from '../../store/schemas/usage-types.ts';
import { totalOf } from './counts.ts';
import type { Charge } from './metered-request.ts';

const MAX_MODELS = 100;
const MAX_MODEL_LENGTH = 120;

/** Adds a request to its agent's row for its model. The sandbox can choose a model's name, so rows are capped. */
export function addCharge(agents: AgentUsage[], agent: string, { model, counts, isEstimated }: Charge): void {
  const usage = agents.find((it) => it.agent === agent) ?? pushed(agents, { agent, metered: true, models: [] });
  const wanted = printable(model?.slice(0, MAX_MODEL_LENGTH) || '(unknown)');
  const rowOf = (name: string): ModelUsage | undefined => usage.models.find((it) => it.model === name);
  const name = rowOf(wanted) || usage.models.length < MAX_MODELS ? wanted : '(others)';
  const row = rowOf(name) ?? pushed(usage.models, emptyRow(name));
  row.requests++;
  row.estimated_requests += Number(isEstimated);
  row.input_tokens += counts.input;
  row.cache_read_tokens += counts.cacheRead;
  row.cache_write_tokens += counts.cacheWrite;
  row.output_tokens += counts.output;
  row.total_tokens += totalOf(counts);
}

function emptyRow(model: string): ModelUsage {
  return {
    model,
    requests: 0,
    estimated_requests: 0,
    input_tokens: 0,
    cache_read_tokens: 0,
    cache_write_tokens: 0,
    output_tokens: 0,
    total_tokens: 0,
  };
}

function pushed<T>(list: T[], item: T): T {
  list.push(item);
  return item;
}
