// What an agent's web tool needs to know of the sandbox's network.
import { SCRATCH_DIR } from './layout.ts';

export const PROXY_PORT = 3128;
export const PROXY_URL = `http://127.0.0.1:${PROXY_PORT}`;

/** An agent's hook leaves a file here with the URL that its web tool is about to fetch through the proxy. */
export const ANNOUNCED_FETCHES = `${SCRATCH_DIR}/web-fetches`;
