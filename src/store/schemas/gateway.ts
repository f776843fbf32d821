import * as v from 'valibot';

export const AllowedHostsSchema = v.object({ format: v.literal(1), hosts: v.array(v.string()) });

export const GatewayAdditionsSchema = v.object({
  format: v.literal(1),
  allow: v.array(v.string()),
  builtIn: v.array(v.string()),
  published: v.array(v.object({ host: v.number(), sandbox: v.number() })),
});
