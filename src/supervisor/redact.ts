import { Log } from '../host/log.ts';
import type { Planned } from '../plan/index.ts';

/** Variables that merely may be private, such as a base URL, travel with the secret ones. */
const SECRET_NAME = /KEY|TOKEN|SECRET|PASS|CREDENTIAL/i;

/** Masks the secrets that stay on the host, and the secret variables inside, in a text from the sandbox. */
export function redact({ host, guest }: Planned['secrets'], text: string): string {
  const variables = [guest.env, ...Object.values(guest.agents).map((it) => it.env)].flatMap(Object.entries);
  const known = new Log();
  known.hide(Object.values(host));
  known.hide(variables.flatMap(([name, value]) => (SECRET_NAME.test(name) ? value : [])));
  return known.redact(text);
}
