import * as v from 'valibot';
import { GuardsSchema } from './guards.ts';

const Strings = v.array(v.string());

/** It checks all that carries policy or says where the run is. The rest of a plan passes as it is. */
export const RunRecordSchema = v.object({
  format: v.literal(1),
  engine: v.string(),
  hasPanes: v.boolean(),
  plan: v.looseObject({
    workspace: v.looseObject({ path: v.string(), name: v.string() }),
    home: v.string(),
    sandboxDir: v.string(),
    runDir: v.string(),
    launchedAt: v.string(),
    daemon: v.boolean(),
    mounts: v.array(v.looseObject({ kind: v.picklist(['bind', 'tmpfs', 'file']), target: v.string() })),
    guards: GuardsSchema,
    network: v.looseObject({
      mode: v.picklist(['permissive', 'strict', 'off']),
      builtIn: Strings,
      allow: Strings,
      lan: Strings,
      hostPorts: v.array(v.object({ port: v.number(), host: v.string() })),
      sshAgent: v.boolean(),
      github: v.optional(v.object({ scope: v.picklist(['workspace', 'all']), remotes: Strings })),
      npm: v.optional(
        v.object({
          access: v.picklist(['read', 'publish']),
          logins: v.array(
            v.object({ prefix: v.string(), scheme: v.picklist(['Bearer', 'Basic']), secret: v.string() }),
          ),
          registries: Strings,
        }),
      ),
    }),
    broker: v.array(v.looseObject({ secret: v.optional(v.string()), upstream: v.string() })),
    tokenBudget: v.optional(v.number()),
    admitted: v.optional(v.object({ brokered: v.boolean(), variables: Strings })),
    guest: v.looseObject({
      env: v.record(v.string(), v.string()),
      agents: v.array(v.looseObject({ name: v.string() })),
    }),
  }),
});
